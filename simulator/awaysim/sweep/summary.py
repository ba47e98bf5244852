"""A sweep's result, as JSON and as tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from awaysim.scenario.forms import write_duration
from awaysim.sweep.score import AVOIDABLE, PRESCRIBED_SECONDS, shorter_value
from awaysim.sweep.tally import Failure, Tally

MAX_FAILURES_LISTED = 20


def replay_command(seed: int) -> str:
    return f"awaysim sweep --first-seed {seed} --nights 1"


def total_of(families: Mapping[str, Tally]) -> Tally:
    total = Tally()
    for tally in families.values():
        total.add(tally)
    total.failures.sort()
    return total


def summary_of(families: Mapping[str, Tally]) -> dict[str, Any]:
    total = total_of(families)
    causes = sorted(total.idle_ms)
    return _scores(total) | {
        "families": {name: _scores(tally) for name, tally in families.items()},
        **{
            key: {cause: _wait(cause, total) for cause in causes if (cause in AVOIDABLE) == wanted}
            for key, wanted in (("avoidable_idle", True), ("prescribed_waits", False))
        },
        "exemptions": dict(sorted(total.exemptions.items())),
        "longest_healthy_silence_seconds": round(total.longest_silence_ms / 1000),
        "repeated_spend_pct_by_role": {
            role: _percent(usd, total.spent_micro_usd)
            for role, usd in sorted(total.repeated_micro_usd.items())
        },
        "failures": list(map(_failure, total.failures[:MAX_FAILURES_LISTED])),
    }


def _scores(tally: Tally) -> dict[str, Any]:
    avoidable = sum(tally.idle_ms[cause] for cause in AVOIDABLE)
    return {
        "nights": tally.nights,
        "violations": len(tally.failures),
        "idle_pct": _percent(tally.idle_ms.total(), tally.lane_ms),
        "avoidable_idle_pct": _percent(avoidable, tally.lane_ms),
        "prescribed_wait_pct": _percent(tally.idle_ms.total() - avoidable, tally.lane_ms),
        "repeated_spend_pct": _percent(tally.repeated_micro_usd.total(), tally.spent_micro_usd),
        "verified_rows_per_night": round(tally.verified_rows / tally.nights, 2),
    }


def _wait(cause: str, total: Tally) -> dict[str, Any]:
    pct = _percent(total.idle_ms[cause], total.lane_ms)
    return {
        "pct": pct,
        "waits": total.waits[cause],
        "mean_lane_seconds": round(total.idle_ms[cause] / total.waits[cause] / 1000, 1),
        "prescribed_seconds": PRESCRIBED_SECONDS.get(cause),
        "shorter_seconds": shorter_value(cause, pct, total.longest_silence_ms / 1000),
    }


def _failure(failure: Failure) -> dict[str, Any]:
    seed, (invariant, detail, _) = failure
    return {"seed": seed, "invariant": invariant, "detail": detail, "replay": replay_command(seed)}


def _percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 3) if whole else 0.0


def lines_of(summary: Mapping[str, Any]) -> Iterator[str]:
    titles = "nights", "violations", "possible but idle", "repeated spend", "verified"
    yield from _table(
        ("family", *titles),
        [
            (
                name,
                f"{scores['nights']:,}",
                f"{scores['violations']:,}",
                f"{scores['idle_pct']:.2f}%",
                f"{scores['repeated_spend_pct']:.2f}%",
                f"{scores['verified_rows_per_night']:.1f}",
            )
            for name, scores in (*summary["families"].items(), ("all", summary))
        ],
    )
    if waits := summary["avoidable_idle"] | summary["prescribed_waits"]:
        yield ""
        yield from _table(
            ("cause of idle time", "of the night", "waits", "mean lane time", "value", "could be"),
            [
                (
                    cause,
                    f"{it['pct']:.2f}%",
                    f"{it['waits']:,}",
                    f"{it['mean_lane_seconds']:,.0f} s",
                    _duration(it["prescribed_seconds"]),
                    _duration(it["shorter_seconds"]),
                )
                for cause, it in sorted(waits.items(), key=lambda each: -each[1]["pct"])
            ],
        )
        silence = summary["longest_healthy_silence_seconds"]
        yield f"\nNo run that went on to answer was silent for over {silence:,} s."
    used = ", ".join(f"{name} {count:,}" for name, count in summary["exemptions"].items())
    yield f"Exemptions: {used or 'none'}."


def _duration(seconds: float | None) -> str:
    return write_duration(seconds) if seconds else ""


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    for name, *cells in (heading, *rows):
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
