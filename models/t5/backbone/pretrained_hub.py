"""Fetches a model's files from the Hugging Face Hub, and tells a missing file from an outage."""

from typing import Any

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils.tqdm import tqdm

from worldstep.data.errors import InputError
from worldstep.data.utils.progress import Progress, log, report

_MEGABYTE = 10**6


def fetch(model: str, name: str) -> str | None:
    """Returns the file's path in the Hub's cache. None means that the model has no such file."""
    cached = huggingface_hub.try_to_load_from_cache(model, name)
    if cached is None and name == "config.json":
        log.info("Fetching %s from Hugging Face.", model)
    try:
        return str(huggingface_hub.hf_hub_download(model, name, tqdm_class=_bar(model)))
    except Exception as error:  # the client and its transport each raise their own
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else None
        cause = cause or error
    status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
    if isinstance(cause, errors.RepositoryNotFoundError):
        if not isinstance(cause, errors.GatedRepoError):
            raise unavailable(model, "Hugging Face has no public model of that name")
    # The cache remembers the files that the Hub once said were absent, as something not a path.
    elif status == 404 or not isinstance(cached, str | None):
        return None
    said = str(cause).strip().partition("\n")[0]
    if status in (401, 403):
        raise unavailable(model, f"Hugging Face refused access to its {name} ({said})")
    raise unavailable(model, f"its {name} could not be fetched from Hugging Face ({said})")


def unavailable(model: str, cause: str) -> InputError:
    return InputError(
        f"the pretrained model {model} is missing: it is not a folder here, and {cause}. "
        "Download it where you can, and give its folder in place of its name"
    )


def _bar(model: str) -> type[tqdm]:
    """Returns the Hub's own progress bar, which also reports to the command line's display."""

    class Bar(tqdm):
        first: "Bar | None" = None  # A Xet download adds a second bar, for its compressed bytes.

        def __init__(self, **options: Any) -> None:
            super().__init__(**options)  # type: ignore[no-untyped-call]
            self._size, self._bytes = options.get("total") or 0, options.get("initial") or 0
            self._shown, Bar.first = -1, self if Bar.first is None else Bar.first

        def update(self, n: int = 1) -> None:
            super().update(n)
            self._bytes += n
            done, total = self._bytes // _MEGABYTE, self._size // _MEGABYTE
            if self is Bar.first and total and done != self._shown:
                self._shown = done
                report(Progress(f"Downloading {model}", done, total, "MB"))

    return Bar
