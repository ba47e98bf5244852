"""`--test-notification`: one message to each channel, now, with the answer."""

from awayrun.errors import OperatorError
from awayrun.health.findings import Finding
from awayrun.system.notify.channels import find_channels

NAME = "test message"


def try_channels(home: str) -> list[Finding]:
    findings = []
    for channel in find_channels(home):
        try:
            channel.deliver("awayrun: test", "Notifications from this machine arrive here.")
            findings.append(Finding(NAME, "fine", f"taken by {channel.describe()}"))
        except OperatorError as error:
            findings.append(Finding(NAME, "broken", str(error), "Mend that, and test again."))
    return findings
