"""Carries the form for a new or changed job from one check to the next."""

from dataclasses import dataclass, field
from typing import Self

from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from coordination.errors import BadInput
from coordination.models import Job
from coordination.plans.errors import BadLine
from coordination.plans.formats.encodings import decode_plan
from coordination.rules.cells import check_path
from coordination.rules.files import canonical, digest
from coordination.rules.text import quote
from dashboard import uploads
from dashboard.pages import pending_uploads

LISTED = 2000  # files


@dataclass
class Entry:
    """The state of the form.

    Its files are the job's own, overlaid with each pending upload in turn, less those that are removed.
    """

    plan: str = ""
    name: str = ""
    tokens: list[str] = field(default_factory=list)
    removed: set[str] = field(default_factory=set)
    loaded: str = ""  # the digest of the plan that last came from a file or the job, to tell typed edits
    taken: str = ""  # the digest of the plan that last came from the job
    opened: str = ""  # the name and version of the job when this form first showed it
    spare: str = ""  # a plan that gave way to the one in the form, and is still on offer

    target: uploads.Target | None = None
    known: dict[str, bytes] = field(default_factory=dict)  # also the removed ones
    zipped: set[str] = field(default_factory=set)  # the paths in a zip that was chosen just now
    doubt: str = ""  # about the encoding of a plan that was chosen just now

    @classmethod
    def parse(cls, sent: QueryDict) -> Self:
        entry = cls(
            plan=sent.get("plan", "").replace("\r\n", "\n"),
            name=sent.get("name", "").strip(),
            tokens=sent.get("parcel", "").split(),
            removed={path.replace("\r\n", "\n") for path in sent.getlist("remove")},
            loaded=sent.get("loaded", ""),
            taken=sent.get("taken", ""),
            opened=sent.get("opened", ""),
            spare=sent.get("spare", "").replace("\r\n", "\n"),
        )
        if "swap" in sent:
            entry.plan, entry.spare = entry.spare, entry.plan
        if "prune" in sent:
            entry.removed.update(sent.getlist("unzipped"))
        return entry

    def store_in(self, fields: QueryDict) -> None:
        """Writes its state into the fields that it was parsed from."""
        fields["parcel"] = self.pending
        fields.setlist("remove", sorted(self.removed))
        for name in ("plan", "name", "loaded", "taken", "opened", "spare"):
            fields[name] = getattr(self, name)
        for button in ("swap", "prune", "start", "edit", "csrfmiddlewaretoken", "paths"):
            fields.pop(button, None)

    @property
    def pending(self) -> str:
        return " ".join(self.tokens)

    @property
    def stamp(self) -> str:
        """A digest of the form and of the job's version.

        Start takes only what was previewed, for the version of the job that it was compared with.
        """
        return digest(canonical([self.plan, self.name, self.tokens, sorted(self.removed), self.current]))

    @property
    def current(self) -> str:
        return f"{self.target.name}/{self.target.version}" if self.target else ""

    @property
    def overtaken(self) -> bool:
        """Whether the job has been changed since this form first showed it."""
        return bool(self.target and self.target.job and self.opened != self.current)

    @property
    def has_jobs_plan(self) -> bool:
        """Whether the form holds the job's present plan, and so would not replace it."""
        job = self.target.job if self.target else None
        return job is not None and _mark(self.plan) == _mark(uploads.plan_text(job))

    @property
    def edited(self) -> bool:
        return bool(self.plan.strip()) and _mark(self.plan) != self.loaded

    @property
    def files(self) -> dict[str, bytes]:
        return {path: data for path, data in self.known.items() if path not in self.removed}

    @property
    def listed(self) -> list[str]:
        paths = sorted(self.known)
        return [*paths[:LISTED], *sorted(self.removed.difference(paths[:LISTED]))]

    @property
    def unzipped(self) -> list[str]:
        """The files that stay although the zip that was just chosen lacks them."""
        return sorted(self.files.keys() - self.zipped) if self.zipped else []

    def load(self, plan: str) -> None:
        self.plan, self.loaded = plan, _mark(plan)

    def follow(self, job: Job) -> None:
        """Takes the job's present plan, unless the form holds a different one of the person's own."""
        if not self.plan.strip() or _mark(self.plan) == self.taken:
            self.load(uploads.plan_text(job))
            self.taken = self.loaded

    def aim_at(self, target: uploads.Target) -> None:
        """Adds the files of the job that the form is for."""
        self.target, self.known = target, target.files() | self.known
        if self.opened.partition("/")[0] != target.name:
            self.opened = self.current

    def take(self, chosen: "MultiValueDict[str, UploadedFile[bytes]]", folder: str) -> None:
        """Adds the newly chosen files to the earlier ones, and takes a plan that is among them."""
        zipped_plan, zipped = pending_uploads.take_plan(
            {
                path: data
                for upload in chosen.getlist("zip")
                for path, data in pending_uploads.unzip(upload).items()
            }
        )
        loose_plan, loose = b"", {upload.name or "": upload.read() for upload in chosen.getlist("files")}
        if folder := folder.strip().strip("/"):
            loose = {_inside(folder, name): data for name, data in loose.items()}
        else:
            loose_plan, loose = pending_uploads.take_plan(loose)
        self.add(files := zipped | loose)
        self.zipped = set(files) if zipped else set()
        if own := chosen.getlist("plan-file"):
            self._offer(own[0].read(), wins=True)
        elif found := loose_plan or zipped_plan:
            self._offer(found, wins=False)

    def add(self, files: dict[str, bytes]) -> None:
        if files:
            self.tokens.append(pending_uploads.keep(files))
            self.known |= files
            self.removed -= files.keys()

    def discard(self) -> None:
        for token in self.tokens:
            pending_uploads.discard(token)

    def fetch_pending(self) -> None:
        tokens, self.tokens = self.tokens, []  # one that has expired is not sent again
        for token in tokens:
            self.known |= pending_uploads.fetch(token)
            self.tokens.append(token)

    def _offer(self, data: bytes, *, wins: bool) -> None:
        """Takes a chosen plan. Where the form has typed edits, the one that gives way stays on offer."""
        try:
            decoded = decode_plan(data)
        except BadLine as error:
            raise BadInput(f"The plan cannot be read. {error}") from None
        plan, self.doubt = decoded.text, decoded.doubt
        if not self.edited or _mark(plan) == _mark(self.plan):
            self.load(plan)
        elif wins:
            self.spare = self.plan
            self.load(plan)
        else:
            self.spare, self.loaded = plan, _mark(plan)


def _mark(plan: str) -> str:
    return digest(plan.replace("\r\n", "\n").strip().encode(errors="replace"))


def _inside(folder: str, name: str) -> str:
    try:
        check_path(path := f"{folder}/{name}")
    except ValueError as error:
        raise BadInput(f"Files cannot go into {quote(folder)}: {error}.") from None
    return path
