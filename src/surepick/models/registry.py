"""Models by name."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from copy import deepcopy
from importlib import import_module
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

from surepick.messages import SurepickError, did_you_mean

if TYPE_CHECKING:
    from surepick.models.protocol import Model

DEFAULT = "blend"

# A name's factory takes its settings as annotated keywords. Modules load on first use.
FACTORIES = {
    "blend": "blend:Blend",
    "factor": "factor:Factor",
    "mbr": "mdistance:mbr",
    "vmbr-i": "mdistance:vmbr_i",
    "vmbr-u": "mdistance:vmbr_u",
    "wmbr-i": "mdistance:wmbr_i",
    "wmbr-u": "mdistance:wmbr_u",
    "wvmbr-i": "mdistance:wvmbr_i",
    "wvmbr-u": "mdistance:wvmbr_u",
    "evmbr": "mdistance:evmbr",
    "ewvmbr": "mdistance:ewvmbr",
    "cbf": "hcf:ContentFilter",
    "fuzzy": "hcf:Fuzzy",
    "hcf-crs": "hcf:FuzzyConformal",
    "bias": "baselines:Bias",
    "slope-one": "baselines:SlopeOne",
    "knn-cosine": "baselines:knn_cosine",
    "knn-pearson": "baselines:knn_pearson",
}


def model(spec: str, /, **settings: Any) -> Model:
    """An unfitted model from `name` or `name:key=value,key=value`, and further settings."""
    name, _, written = (part.strip() for part in spec.partition(":"))
    factory = _factory(name)
    for setting in filter(None, written.split(",")):
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise SurepickError(f"The setting {setting!r} has no value. Write {name}:{key}=VALUE.")
        settings.setdefault(key, value)

    accepted = inspect.signature(factory).parameters
    hints = get_type_hints(factory.__init__ if inspect.isclass(factory) else factory)
    for key, value in settings.items():
        if key not in accepted:
            raise SurepickError(
                f"{name} has no setting {key!r}. Its settings: {', '.join(accepted) or 'none'}."
            )
        settings[key] = _converted(f"{name}:{key}", value, get_args(hints[key]) or (hints[key],))
    made = factory(**settings)
    made.name, made.settings = name, made.portable(settings)
    return made  # type: ignore[no-any-return]


def restored(name: str, settings: dict[str, Any]) -> Model:
    """The model that a file names. A file never gets to make us open another file."""
    for key in getattr(_factory(name), "path_settings", ()):
        if settings.get(key) is not None:
            raise SurepickError(f"Its setting {key!r} names another file, which is never opened.")
    return model(name, **settings)


def unfitted(source: str | Model | None) -> Model:
    """A model of our own to fit, so that the caller's object is never changed."""
    from surepick.models.protocol import BuiltIn

    if source is None or isinstance(source, str):
        return model(DEFAULT if source is None else source)
    if isinstance(source, BuiltIn) and hasattr(source, "settings"):
        return model(source.name, **source.settings)
    if inspect.isclass(source) or not (hasattr(source, "fit") and hasattr(source, "predict")):
        raise SurepickError(
            f"{source!r} is not a model. Give a name, or an instance with `fit` and `predict`."
        )
    if type(source).__module__.startswith("surprise."):
        raise SurepickError(
            f"Surprise's {type(source).__name__} takes other arguments in `fit` and `predict`. "
            "Wrap it as docs/from-surprise.md shows."
        )
    return deepcopy(source)


def _factory(name: str) -> Callable[..., Any]:
    if name not in FACTORIES:
        raise SurepickError(
            f"There is no model {name!r}.{did_you_mean(name, FACTORIES)} "
            f"The models: {', '.join(FACTORIES)}."
        )
    module, attribute = FACTORIES[name].split(":")
    factory: Callable[..., Any] = getattr(import_module(f"surepick.models.{module}"), attribute)
    return factory


def _converted(label: str, value: Any, kinds: tuple[Any, ...]) -> Any:
    """`value`, which may be text from a spec, as the type that its setting is annotated with."""
    if value is None and type(None) in kinds:
        return None
    if bool in kinds:
        if str(value).lower() in ("true", "false"):
            return str(value).lower() == "true"
        raise SurepickError(f"{label} must be true or false, not {value!r}.")
    if int not in kinds and float not in kinds:
        return value
    kind, family, wanted = (float, Real, "a") if float in kinds else (int, Integral, "a whole")
    readable = isinstance(value, str | family)
    try:
        if readable and math.isfinite(number := kind(value)):
            return number
    except ValueError:
        pass
    raise SurepickError(f"{label} must be {wanted} number, not {value!r}.")
