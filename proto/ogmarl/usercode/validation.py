"""From a source to a topology that can run: the schema, then the checks that span keys."""

from collections import Counter
from collections.abc import Sequence
from urllib.parse import urlsplit

from pydantic import ValidationError

from ogmarl import limits
from ogmarl.contract.graph import Network
from ogmarl.contract.groups import check_names
from ogmarl.contract.names import ENV_SERVER, identity
from ogmarl.contract.plans import plan_consensus
from ogmarl.contract.topology import Gossip, Invalid, Location, Optimism, Topology, is_loopback, numbered, split_address
from ogmarl.tasks import load_task
from ogmarl.usercode.topology_file import TopologyFile

# What a baseline fixes, whatever the file says. The exact sum at a tree's root is the central model.
PRESETS: dict[str, dict[str, object]] = {
    "mb-marl": {"optimism": Optimism(scale=0), "gossip": Gossip(method="tree")},
    "sac": {"optimism": Optimism(scale=0), "gossip": Gossip()},
}
# SAC's usual rates, unless the file gives others. Ours need a model's endless data, and diverge on a short log.
MODEL_FREE_RATES = {"rate": 3e-4, "tau": 0.005}


def awaits_names(source: TopologyFile, topology: Topology) -> bool:
    """A count of agents in a user's environment stands for whatever names that environment has."""
    counted = not any(str(key).lower() == "agents" and isinstance(v, list) for key, v in source.data.items())
    return counted and not (topology.env.numbers_its_agents or topology.env_server.address or topology.env.physical)


def validate(source: TopologyFile, names: Sequence[str] | None = None) -> Topology:
    """Raises BadInput with the file, line, key and cause. `names` take the place of a count of agents."""
    data = {key: list(names) if names and str(key).lower() == "agents" else v for key, v in source.data.items()}
    within: Location = ()
    try:
        topology = _with_preset(Topology.model_validate(data))
        _check_team(topology)
        _check_model(topology)
        if task := load_task(topology.env.id):
            within = ("env", "options")
            task.options.model_validate(topology.env.options, context=len(topology.agents))
            if topology.model.reward == "known":
                task.reward(topology, 0)
        _check_addresses(topology)
        if names or not awaits_names(source, topology):
            plan_consensus(Network.of(topology), topology.gossip)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        # Inside a union, pydantic's location goes on with the names of types, which the user never wrote.
        location = first["loc"]
        location = location[: location.index("safe_action") + 1] if "safe_action" in location else location
        location = within + location[:1] if within else location
        if isinstance(cause, Invalid):
            location += cause.location
        message = str(cause) if cause else _plain(first["type"], first["msg"], first["input"])
        raise source.error(location, message) from None
    except Invalid as error:
        raise source.error(error.location, str(error)) from None
    return topology


def addresses(topology: Topology) -> dict[str, str | None]:
    """By identity. `run` starts the processes that have none."""
    return {ENV_SERVER: topology.env_server.address} | {identity(a.name): a.address for a in topology.agents}


def _with_preset(topology: Topology) -> Topology:
    changes, evaluate, policy = dict(PRESETS.get(topology.algorithm, {})), topology.evaluate, topology.policy
    if topology.env.physical and not evaluate.every and "episodes" not in evaluate.model_fields_set:
        changes["evaluate"] = evaluate.model_copy(update={"episodes": 0})
    if topology.algorithm == "sac":
        changes["policy"] = policy.model_copy(update=MODEL_FREE_RATES | policy.model_dump(exclude_unset=True))
    return topology.model_copy(update=changes)


def _plain(kind: str, message: str, found: object) -> str:
    if kind == "missing":
        return "this is missing"
    message = "expected keys and values" if kind == "model_type" else message.replace("Input should", "must")
    return f"{message}; found {'nothing' if found is None else repr(found)[:60]}"


def _check_team(topology: Topology) -> None:
    seen = set()
    for i, name in enumerate(topology.names):
        if name in seen:
            raise Invalid(("agents", i), f"duplicate agent {name!r}")
        seen.add(name)
    if topology.env.numbers_its_agents:
        check_names(topology, numbered(len(seen)))


def _check_model(topology: Topology) -> None:
    if topology.model.reward == "known" and not topology.env.built_in:
        raise Invalid(("model", "reward"), "only built-in tasks have a known reward; give module:function")
    for i, agent in enumerate(topology.agents):
        if agent.group and topology.sees_state:
            raise Invalid(("agents", i, "group"), "only model.layout: local pools a model by group")
    if topology.optimism.method != "ucb" and topology.algorithm != "h-marl":
        raise Invalid(("optimism", "method"), "only algorithm: h-marl has a choice of method")
    size, count = topology.equilibrium.population, len(topology.agents)
    if topology.algorithm == "h-marl" and size**count > limits.PAYOFFS:
        fits = max(fewer for fewer in range(1, size) if fewer**count <= limits.PAYOFFS)
        smaller = f"set equilibrium.population: {fits}, or " * (fits >= limits.LEAST_POPULATION)
        raise Invalid(
            ("agents",),
            f"{count} agents with {size} policies each make a payoff table of {size}^{count} entries, and the limit is "
            f"{limits.PAYOFFS:,}; {smaller}use algorithm: og-marl",
        )


def _check_addresses(topology: Topology) -> None:
    places = [(("agents", i, "address"), agent.address) for i, agent in enumerate(topology.agents)]
    places.append((("env_server", "address"), topology.env_server.address))  # type: ignore[arg-type]
    given = Counter(address for _, address in places if address)
    remote = next((address for address in given if not is_loopback(split_address(address)[0])), None)
    for location, address in places:
        if address and given[address] > 1:
            raise Invalid(location, f"two processes have the address {address}")
        if remote and not address:
            raise Invalid(location, f"this is missing: {remote} is off loopback, so every process needs an address")
        if remote and address and is_loopback(split_address(address)[0]):
            raise Invalid(location, f"other machines, such as {remote}, cannot reach {address}")
    if remote and (not topology.broker or is_loopback(urlsplit(topology.broker).hostname or "")):
        raise Invalid(("broker",), f"{remote} is off loopback, so name an mqtts:// broker that every machine reaches")
    if not topology.tls.dir and (given or (topology.broker or "").startswith("mqtts")):
        raise Invalid(("tls", "dir"), "this is missing: addresses and mqtts:// need the folder of `orchestrator certs`")
