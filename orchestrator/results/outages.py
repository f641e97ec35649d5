"""Who was down when."""

from datetime import datetime

from pydantic import BaseModel, TypeAdapter


class Outage(BaseModel):
    name: str
    cause: str
    step: int
    began: datetime
    ended: datetime | None = None
    until_step: int | None = None


OUTAGES = TypeAdapter(list[Outage])


def record(outages: list[Outage], name: str, trouble: str, step: int) -> bool:
    """The agent is down, or with no `trouble` is up. Returns whether that is news."""
    now, going_on = datetime.now().astimezone(), [each for each in outages if each.name == name and not each.ended]
    if going_on and not trouble:
        going_on[0].ended, going_on[0].until_step = now, step
    elif trouble and not going_on:
        outages.append(Outage(name=name, cause=trouble, step=step, began=now))
    return bool(going_on) != bool(trouble)
