"""A repository on the Hugging Face Hub, through the Hub's own client and cache. No other code uses the network."""

import errno
from pathlib import Path

from layerline import Error, depend_on, describe
from layerline.extras import import_extra
from layerline.text import shortened

from .repository import Repository

PREFIX = "hf:"
_CHECK_NAME = "check the name; for a private or gated model, run `hf auth login`"


class RemoteRepository(Repository):
    def __init__(self, name: str, language: str | None) -> None:
        super().__init__(name, language)
        self._hub = import_extra("huggingface_hub", "hub")
        self._id, _, revision = name[len(PREFIX) :].partition("@")
        self._revision = revision or None
        self._is_pinned = False
        self._snapshot: Path | None = None
        self._unreachable: Exception | None = None

    def find(self, *names: str, optional: bool = False) -> Path | None:
        unknown = []
        for name in names:
            if self._is_pinned and self._is_known_to_be_absent(name):
                continue
            try:
                return self._download(name)
            except self._hub.errors.LocalEntryNotFoundError as error:
                # A mirror's 404 lacks the header by which the client tells a missing file from a lost connection.
                if _status_of(error) != 404:
                    self._unreachable = self._unreachable or error
                    unknown.append(name)
                elif not self._is_pinned:
                    raise Error("the Hub has no model of this name", place=self.name, help=_CHECK_NAME) from None
            except self._hub.errors.EntryNotFoundError:
                pass
            except Exception as error:
                raise self._failure(name, error) from None
            finally:
                if self._snapshot:
                    depend_on(self._snapshot / name)
        if unknown and self._unreachable and not optional:
            raise self._unreachable_error(unknown[0], self._unreachable)
        return None

    def _download(self, name: str) -> Path:
        only_cache = bool(self._unreachable)
        path = Path(self._hub.hf_hub_download(self._id, name, revision=self._revision, local_files_only=only_cache))
        # All further files come from the commit of the first, and those in the cache then need no request.
        if not self._is_pinned:
            self._snapshot = path.parents[name.count("/")]
            self._revision, self._is_pinned = self._snapshot.name, True
        return path

    def _is_known_to_be_absent(self, name: str) -> bool:
        cached = self._hub.try_to_load_from_cache(self._id, name, revision=self._revision)
        return cached is not None and not isinstance(cached, str)

    def _unreachable_error(self, name: str, error: Exception) -> Error:
        cause = error.__cause__
        if _status_of(error) == 403:
            return Error("the Hub refuses access to it (HTTP 403)", place=self.name, help=_CHECK_NAME)
        if self._hub.constants.HF_HUB_OFFLINE:
            return Error(f"{name} is not in the cache, and HF_HUB_OFFLINE forbids fetching it", place=self.name)
        return Error(
            f"the Hub cannot be reached, and {name} is not in the cache",
            place=self.name,
            notes=[_brief(cause or error)],
            help="check the connection, or name a folder that holds the model",
        )

    def _failure(self, name: str, error: Exception) -> Error:
        errors = self._hub.errors
        if isinstance(error, errors.HFValidationError):
            return Error("this is no name of a model", place=self.name, help=f"write {PREFIX}OWNER/NAME[@REVISION]")
        if isinstance(error, errors.GatedRepoError):
            advice = f"ask for access at {self._hub.constants.ENDPOINT}/{self._id}, and then run `hf auth login`"
            return Error("the model is gated, and you have no access yet", place=self.name, help=advice)
        if isinstance(error, errors.RepositoryNotFoundError):
            return Error("the Hub has no model of this name, or it is private", place=self.name, help=_CHECK_NAME)
        if isinstance(error, errors.RevisionNotFoundError):
            return Error(f"the model has no revision {shortened(str(self._revision))}", place=self.name)
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):
            advice = f"make room in {self._hub.constants.HF_HUB_CACHE}, or set HF_HOME to a folder on another disk"
            return Error(f"the disk is full, so {name} could not be fetched", place=self.name, help=advice)
        return Error(f"{name} could not be fetched: {_brief(error)}", place=self.name)


def _status_of(error: Exception) -> int | None:
    """The HTTP status of the answer that caused the error, if there was an answer."""
    return getattr(getattr(error.__cause__, "response", None), "status_code", None)


def _brief(error: BaseException) -> str:
    return shortened(describe(error), 200)
