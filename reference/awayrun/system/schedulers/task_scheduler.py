"""A task in Windows Task Scheduler, through PowerShell."""

import base64
import subprocess
import time
from datetime import datetime
from xml.sax.saxutils import escape

from awayrun.system.clock import machine_zone
from awayrun.system.schedulers.backend import Entry, tell
from awayrun.system.schedulers.timetable import DAY_MINUTES

# No XML declaration: Register-ScheduledTask rejects one that names UTF-8.
# The settings undo defaults that stop a task on battery or after 72 hours, or slow it down.
TASK = """<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{description}</Description></RegistrationInfo>
  <Triggers>
    <CalendarTrigger>
      <StartBoundary>{start:%Y-%m-%dT%H:%M:%S}</StartBoundary>
      {repetition}
      <ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>
    </CalendarTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author"><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <WakeToRun>{wake}</WakeToRun>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec><Command>"{program}"</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>"""
REPETITION = "<Repetition><Interval>PT{minutes}M</Interval><Duration>P1D</Duration></Repetition>"

# Errors go to stdout as plain text: under -EncodedCommand, stderr is serialised XML.
SCRIPT = """$ErrorActionPreference = 'Stop'; $ProgressPreference = 'SilentlyContinue'
try {{ {body} }} catch {{ Write-Output $_.Exception.Message; exit 1 }}"""
# The description also matches the tasks that away-run's arm.ps1 left.
OUR_TASKS = (
    "Get-ScheduledTask | Where-Object { $_.TaskPath -eq '\\' -and $_.TaskName -like 'away*' "
    "-and $_.Description -match '^away-?run' }"
)


class TaskScheduler:
    def warnings(self, cwd: str) -> list[str]:
        return ["tasks run only while you are signed in; lock the screen, do not sign out"]

    def register(self, entry: Entry) -> None:
        data = f"[Convert]::FromBase64String('{_wide(task_xml(entry))}')"
        xml = f"[Text.Encoding]::Unicode.GetString({data})"
        _powershell(f"Register-ScheduledTask -TaskName '{entry.key}' -Xml ({xml}) -Force")

    def start(self, entry: Entry) -> None:
        _powershell(f"Start-ScheduledTask -TaskName '{entry.key}'")

    def unregister(self, key: str) -> None:
        _powershell(
            f"{OUR_TASKS} | Where-Object TaskName -eq '{key}' "
            "| Unregister-ScheduledTask -Confirm:$false"
        )

    def held_keys(self) -> list[str]:
        return _powershell(f"{OUR_TASKS} | ForEach-Object TaskName").splitlines()


def task_xml(entry: Entry) -> str:
    zone, minutes = machine_zone(), entry.timetable.every_minutes
    return TASK.format(
        description=escape(entry.description),
        repetition=REPETITION.format(minutes=minutes) if minutes < DAY_MINUTES else "",
        start=datetime.fromtimestamp(entry.timetable.next_after(time.time(), zone), zone),
        wake=str(entry.wake_machine).lower(),
        program=escape(entry.argv[0]),
        arguments=escape(subprocess.list2cmdline(entry.argv[1:])),
    )


def _wide(text: str) -> str:
    """As base64, text passes every quoting rule and code page unchanged."""
    return base64.b64encode(text.encode("utf-16-le")).decode()


def _powershell(body: str) -> str:
    script = _wide(SCRIPT.format(body=body))
    return tell("powershell", "-NoProfile", "-NonInteractive", "-EncodedCommand", script)
