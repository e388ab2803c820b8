"""Trying the language model as a user would, in a space that is dropped afterwards."""

import secrets
import time

from xm.api import Client, Json
from xm.errors import Unreachable, XmError

_SCHEMA = """
objects:
  Plant:
    fields:
      name: {type: str, required: true}
      height_cm: {type: int, description: Its height in centimetres.}
    primary_key: [name]
"""
_TEXT = "The plant Old Fig is 137 cm tall."
_QUESTION = "How many centimetres tall is Old Fig?"
_HEIGHT = 137
_TOO_WEAK = "use a more capable model"


def try_model(client: Client) -> Json:
    """Raises what a user's write or question would have met."""
    client = client.in_space(name := f"model-check-{secrets.token_hex(4)}")
    client.call("space.create", name=name)
    try:
        client.call("schema.apply", text=_SCHEMA)
        start = time.monotonic()
        job = client.call("write", text=_TEXT)
        if job["status"] != "completed":
            raise Unreachable(job["note"])
        if not any(each["properties"].get("height_cm") == _HEIGHT for each in client.nodes("Plant")["items"]):
            raise XmError(f"the model replied, but did not find the height in '{_TEXT}'; {_TOO_WEAK}")
        reply = client.call("ask", question=_QUESTION)
        if reply["outcome"] == "unanswered":
            raise XmError(f"the model read a text, but did not answer a question: {reply['note']}")
        if str(_HEIGHT) not in (reply["answer"] or ""):
            raise XmError(f"the model read a text, but its query did not answer '{_QUESTION}'; {_TOO_WEAK}")
        traces = [client.call("trace", id=id_) for id_ in (job["id"], reply["trace"])]
        used = {name: sum(each[name] for each in traces) for name in ("calls", "tokens_in", "tokens_out")}
        return {"name": traces[0]["steps"][0]["model"], "seconds": round(time.monotonic() - start, 1), **used}
    except XmError as error:
        # The job goes with the space, so there is nothing to retry.
        message = error.message.partition("; the text is kept")[0]
        if "dropped" in error.details:
            message = f"the model replied, but misread '{_TEXT}' ({message}); {_TOO_WEAK}"
        raise type(error)(message) from None
    finally:
        client.call("space.drop", name=name)
