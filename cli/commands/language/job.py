import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group
from xm.cli.output import plain


@click.group(cls=Group)
def job() -> None:
    """Follow and retry the jobs that turn texts into records."""


def describe_job(result: Json) -> str:
    lines = output.changes(result["changes"])
    lines += [plain(f"dropped {each['what']}: {each['reason']}") for each in result.get("dropped", ())]
    lines += [plain(f"no place in the schema: {fact}") for fact in result.get("unstored", ())]
    if "proposal" in result and result.get("dry_run"):
        lines.append("The changes would be proposed to the owner.")
    elif "proposal" in result:
        lines.append(f"Proposed as {plain(result['proposal'])}; it waits for the owner.")
    if "error" in result:
        lines.append(plain(result["error"]["message"]))
    if result["status"] == "completed" and not lines:
        lines.append("The text changes no record.")
    kind = "Trace" if result.get("dry_run") else "Job"
    return output.joined(*lines, f"{kind} {result['id']}: {result['status']}")


in_background = click.option(
    "--async", "wait", flag_value=False, default=True, type=bool, help="Return once the text is stored."
)


@job.command(calls="job.status")
@click.argument("id")
@click.option("--wait", is_flag=True, help="Return when it has ended, and fail if it failed.")
def status(result: Json) -> str:
    """Show a job, with its changes or its error.

    xm job status ID --wait
    """
    return describe_job(result)


@job.command("list", calls="job.list")
@click.option(
    "--status",
    type=click.Choice(["queued", "completed", "failed"]),
    help="queued includes running and waiting.",
)
@options.paged
def list_(page: Json) -> str:
    """List jobs, newest first.

    xm job list --status failed
    """

    def row(item: Json) -> list[str]:
        changes = f"{len(item['changes'])} changes" if item.get("changes") else ""
        outcome = item["error"]["message"] if "error" in item else changes
        return [item["id"], output.time(item["created_at"]), item["status"], outcome]

    return output.listing(page, "jobs", ["ID", "WRITTEN", "STATUS", "OUTCOME"], map(row, page["items"]))


@job.command(calls="job.retry")
@click.argument("id")
@in_background
def retry(result: Json) -> str:
    """Read the text of a failed job again.

    xm job retry ID
    """
    return describe_job(result)


@job.command(calls="job.backfill")
def backfill(result: Json) -> str:
    """Read stored texts again, to fill new parts of the schema.

    xm job backfill
    """
    return f"Texts queued: {result['queued']:,}. See 'xm job list'."
