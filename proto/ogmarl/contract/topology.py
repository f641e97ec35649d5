"""The keys of a topology file, their defaults, and the checks that need only one key."""

import difflib
import ipaddress
import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    JsonValue,
    model_validator,
)

from ogmarl import limits
from ogmarl.contract.entry_points import installed

Location = tuple[int | str, ...]
REFERENCE = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
GYMNASIUM = "gymnasium:"


class Invalid(ValueError):
    """A fault at some key. Inside a section's validator, `location` is relative to the section."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(message)
        self.location = location


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"expected one of: {', '.join(choices[:20])}"


def split_address(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.port is None or parts.netloc != address or parts.username is not None:
        raise ValueError(f"{address!r} is not host:port")
    return parts.hostname, parts.port


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_dialable(host: str) -> None:
    try:
        address = ipaddress.ip_address(0 if host == "0" else host)
    except ValueError:
        address = None
    if host == "*" or (address and (address.is_unspecified or address.is_multicast)):
        raise ValueError(f"others cannot dial {host}; give the machine's own name or address (see also --listen)")


def _address(address: str) -> str:
    _check_dialable(split_address(address)[0])
    if split_address(address)[1] == 0:
        raise ValueError("port 0 cannot be dialled; choose a port")
    return address.lower()


def _broker(url: str) -> str:
    parts = urlsplit(url)
    if parts.username is not None:
        raise ValueError("a password here would reach logs and the run folder; use mqtts:// with tls.dir")
    if (
        parts.scheme not in ("mqtt", "mqtts")
        or not parts.hostname
        or parts.path.strip("/")
        or parts.query
        or parts.port == 0
    ):
        raise ValueError(f"{url!r} is not mqtt://host:port or mqtts://host:port")
    _check_dialable(parts.hostname)
    if parts.scheme == "mqtt" and not is_loopback(parts.hostname):
        raise ValueError("plain MQTT is allowed on loopback only; use mqtts:// and `orchestrator certs`")
    port = "" if parts.port else ":1883" if parts.scheme == "mqtt" else ":8883"
    return f"{parts.scheme}://{parts.netloc.lower()}{port}"


def _env_id(name: str) -> str:
    if name.lower().startswith(GYMNASIUM):
        return GYMNASIUM + name[len(GYMNASIUM) :].strip()
    if REFERENCE.fullmatch(name):
        return name
    if name.lower() not in (tasks := installed("tasks")):
        raise ValueError(f"{name!r} is not a built-in task, gymnasium:ID or module:callable; {suggest(name, tasks)}")
    return name.lower()


def _reward(name: str) -> str:
    if name.lower() in ("learned", "known"):
        return name.lower()
    if not REFERENCE.fullmatch(name):
        raise ValueError(f"{name!r} is not learned, known or module:function")
    return name


def _reference(name: str) -> str:
    if not REFERENCE.fullmatch(name):
        raise ValueError(f"{name!r} is not module:function")
    return name


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


_folded = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Real = Annotated[float, BeforeValidator(_not_a_flag), Field(allow_inf_nan=False)]
Count = Annotated[Whole, Field(ge=1, le=limits.STEPS)]
Index = Annotated[Whole, Field(ge=0, lt=limits.OBSERVATION_SIZE)]
Share = Annotated[Real, Field(gt=0, le=1)]
Seconds = Annotated[Real, Field(gt=0, le=30 * 86400)]
Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH, coerce_numbers_to_str=True)]
Address = Annotated[str, AfterValidator(_address)]
GraphName = Literal["cycle", "path", "star", "complete", "grid", "expander"]


class Section(BaseModel):
    """Keys are matched whatever their case. A section left empty takes its defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    short_forms: ClassVar[tuple[str, ...]] = ()  # the keys whose value alone may stand for the section

    @classmethod
    def expand(cls, short: Any) -> Any:
        """The mapping that a short form stands for. Of two, the second is for a list."""
        return {cls.short_forms[-isinstance(short, list)]: short} if cls.short_forms else short

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        whole = handler.resolve_ref_schema(reference := handler(core))
        if "properties" in whole and cls.__name__ != "Topology":
            forms = [dict(whole), *(whole["properties"][key] for key in cls.short_forms)]
            whole.clear()
            whole["anyOf"] = forms if cls.short_forms else [*forms, {"type": "null"}]
        return reference

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        data = {} if data is None else data if isinstance(data, dict | cls) else cls.expand(data)
        if not isinstance(data, dict):
            return data
        folded = {}
        for key, value in data.items():
            name = str(key).lower()
            if name not in cls.model_fields:
                raise Invalid((key,), f"unknown key; {suggest(name, cls.model_fields)}")
            if name in folded:
                raise Invalid((key,), "duplicate key")
            folded[name] = value
        return folded


class Env(Section):
    short_forms = ("id",)
    id: Annotated[str, AfterValidator(_env_id)]
    options: Annotated[dict[str, JsonValue], BeforeValidator(lambda value: {} if value is None else value)] = {}
    physical: bool = False
    period: Annotated[Real, Field(ge=0.001, le=86400)] | None = None

    @property
    def built_in(self) -> bool:
        return ":" not in self.id

    @property
    def numbers_its_agents(self) -> bool:
        return self.built_in or self.id.startswith(GYMNASIUM)

    @property
    def is_live(self) -> bool:
        """Whether there is one world, whose steps cannot be taken again."""
        return self.physical or self.period is not None


class Agent(Section):
    short_forms = ("name",)
    name: Name
    address: Address | None = None
    group: Name | None = None
    data: Annotated[str, Field(min_length=1)] | None = None
    safe_action: Real | list[Real] | None = None


class Graph(Section):
    short_forms = "name", "edges"
    name: Annotated[GraphName | None, _folded] = None
    edges: list[tuple[Name, Name]] | None = None
    weights: list[list[Real]] | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Graph:
        if (self.name is None) == (self.edges is None):
            raise ValueError("give either a graph's name or its edges")
        return self


class Evaluate(Section):
    every: Count | None = None
    episodes: Whole = Field(5, ge=0, le=10_000)
    length: Whole = Field(10_000, ge=1, le=limits.STEPS)
    axes: tuple[Index, Index] = (0, 1)


class Model(Section):
    reward: Annotated[str, AfterValidator(_reward)] = "learned"
    layout: Annotated[Literal["local", "joint"], _folded] = "local"
    moves: dict[Name, list[Index]] | None = None
    points: Whole = Field(256, ge=1, le=limits.INDUCING_POINTS)

    @property
    def function(self) -> str:
        """The user's reward function, if there is one."""
        return self.reward if ":" in self.reward else ""


class PolicySettings(Section):
    memory: Whole = Field(limits.MEMORY, ge=0, le=limits.MEMORY)
    width: Whole = Field(64, ge=2, le=limits.POLICY_WIDTH)
    effort: Real = Field(1.0, gt=0, le=100)
    updates: Annotated[Real, Field(gt=0, le=10_000)] | None = None
    batch: Whole = Field(128, ge=1, le=2048)
    buffer: Count | None = None
    rollout: Whole = Field(4, ge=1, le=100)
    rate: Share = 3e-3
    tau: Share = 0.05
    discount: Annotated[Real, Field(ge=0, lt=1)] | None = None


class Gossip(Section):
    method: Annotated[Literal["auto", "fitted", "tree", "average"], _folded] = "auto"
    rounds: Annotated[Whole, Field(ge=0, le=limits.GOSSIP_ROUNDS)] | None = None

    @model_validator(mode="after")
    def _rounds_need_average(self) -> Gossip:
        if self.rounds is not None and self.method != "average":
            raise Invalid(("rounds",), f"only `method: average` takes rounds; {self.method} plans its own")
        return self


class Optimism(Section):
    scale: Real = Field(1.0, ge=0, le=1000)
    method: Annotated[Literal["ucb", "mean", "thompson"], _folded] = "ucb"


class EquilibriumSettings(Section):
    population: Whole = Field(5, ge=limits.LEAST_POPULATION, le=32)


class EnvServer(Section):
    address: Address | None = None


class Tls(Section):
    dir: str | None = None


class Timeouts(Section):
    start: Seconds = 300
    step: Seconds = 60
    reset: Seconds = 3600
    phase: Seconds = 3600
    rejoin: Annotated[Real, Field(ge=0, le=30 * 86400)] = 30
    outage: Seconds = 120
    orchestrator: Seconds = 300


def numbered(count: int) -> list[str]:
    return [f"agent_{i}" for i in range(count)]


def _team(agents: Any) -> Any:
    if isinstance(agents, list):
        count = len(agents)
    elif re.fullmatch(r"[+-]?\d{1,18}(\.0)?", str(agents)):
        count = int(float(agents))
    else:
        raise ValueError("expected a count or a list of agents")
    if not 1 <= count <= limits.AGENTS:
        raise ValueError(f"a team has 1 to {limits.AGENTS} agents, not {count}")
    return agents if isinstance(agents, list) else numbered(count)


class Topology(Section):
    env: Env
    agents: Annotated[list[Agent], BeforeValidator(_team), Field(json_schema_extra={"type": ["array", "integer"]})]
    graph: Graph
    algorithm: Annotated[Literal["og-marl", "mb-marl", "sac", "h-marl"], _folded] = "og-marl"
    seed: Whole = Field(0, ge=0, lt=2**63)
    steps: Whole = Field(1000, ge=0, le=limits.STEPS)
    cycle: Count | None = None
    evaluate: Evaluate = Evaluate()
    model: Model = Model()
    policy: PolicySettings = PolicySettings()
    gossip: Gossip = Gossip()
    optimism: Optimism = Optimism()
    equilibrium: EquilibriumSettings = EquilibriumSettings()
    broker: Annotated[str, AfterValidator(_broker)] | None = None
    env_server: EnvServer = EnvServer()
    tls: Tls = Tls()
    timeouts: Timeouts = Timeouts()
    restarts: Whole = Field(3, ge=0)
    safe_action: Real | list[Real] = 0.0
    action_filter: Annotated[str, AfterValidator(_reference)] | None = None

    @property
    def names(self) -> list[str]:
        return [agent.name for agent in self.agents]

    @property
    def has_addresses(self) -> bool:
        return bool(self.env_server.address or any(agent.address for agent in self.agents))

    @property
    def data(self) -> dict[str, str]:
        """The files of logged transitions, by agent."""
        return {agent.name: agent.data for agent in self.agents if agent.data}

    @property
    def safe_actions(self) -> dict[str, float | list[float]]:
        return {a.name: self.safe_action if a.safe_action is None else a.safe_action for a in self.agents}

    @property
    def layout(self) -> Literal["local", "joint", "central"]:
        """What a transition holds. A central one has the state and everyone's action."""
        return "central" if self.algorithm == "h-marl" else self.model.layout

    @property
    def sees_state(self) -> bool:
        return self.layout != "local"

    @property
    def gossips(self) -> bool:
        return self.algorithm != "sac" and self.gossip.rounds != 0
