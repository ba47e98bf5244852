"""The facts that every view gives about a row: its proof, its files, and what is in doubt."""

from typing import NamedTuple

from awayrun.report.rows import FINISHED, RowSummary

MAX_FILES_NAMED = 3


class Detail(NamedTuple):
    label: str
    text: str

    def __str__(self) -> str:
        return f"{self.label}: {self.text}"


def proof_of(summary: RowSummary) -> str:
    """Return a landed row's proof in a line, such as "failed before, 12 passed after"."""
    record, result = summary.record, summary.result
    if not (record and result and summary.has_landed):
        return ""
    if not summary.predates_proofs:
        return result.proof if record.queued.check else "no check"
    if not (earlier := record.check_at_arming):
        return "not tried before, passed after"
    return f"{'passed' if earlier.passed else 'failed'} at arming, passed after"


def files_of(summary: RowSummary, most: int = MAX_FILES_NAMED) -> str:
    """Name the files that a landed row changed. Release 0.1.0 did not record them."""
    if not (summary.result and summary.has_landed):
        return ""
    named = summary.result.files[:most]
    more = summary.result.file_count - len(named)
    return ", ".join(named) + (f" and {more} more" if more else "")


def landing_line(summary: RowSummary) -> str:
    """Return a landed row's proof and files in one line, or "" for any other row."""
    proof, files = proof_of(summary), files_of(summary)
    when = "when it landed, " if proof and summary.demotion else ""
    return f"{when}{proof}{f'; changed {files}' if files else ''}"


def landing(summary: RowSummary, most_files: int) -> list[Detail]:
    """Return a landed row's proof and files, for a view with room for a line each."""
    proof = Detail("Proof when it landed" if summary.demotion else "Proof", proof_of(summary))
    return [each for each in (proof, Detail("Files", files_of(summary, most_files))) if each.text]


def doubts(summary: RowSummary) -> list[Detail]:
    """Return what could not be proved of a landed row, and what its reviewer made of that."""
    record, result = summary.record, summary.result
    if not (record and result and summary.standing in FINISHED):
        return []
    found = [Detail("Not proved", doubt) for doubt in result.doubts]
    if record.review == "no verdict" or (
        record.review == "approved" and summary.standing != "verified"
    ):
        found.append(Detail("Review", f"{record.review}. {record.review_notes}".strip()))
    return found


def left_to_do(summary: RowSummary) -> list[Detail]:
    """Return what the agent of a row that is not done said was left, or else its summary."""
    work = summary.last_work
    if not work or summary.standing not in ("blocked", "unfinished"):
        return []
    if work.answer.follow_on:
        said = Detail("Left to do, says the agent", work.answer.follow_on)
    else:
        said = Detail("The agent said", work.summary)
    return [] if said.text in summary.why else [said]
