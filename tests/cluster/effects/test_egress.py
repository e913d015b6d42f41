"""The guard. Tests of addresses beyond loopback ask only for its verdict, which opens no connection."""

import asyncio

import pytest

from tests.support import eventually_async
from tide_operator.kube import Kube, KubeError
from tide_operator.outbound.egress import Egress, Refused
from tide_operator.outbound.rules import LOOPBACK, EgressRules
from tide_operator.outbound.values import Unavailable

# Public, and in tests only ever compared.
PUBLIC, PUBLIC_V6 = "11.0.0.1", "2a00::1"
NOT_PUBLIC = ["127.0.0.1", "0.0.0.0", "10.250.0.1", "172.16.0.1", "192.168.0.1", "100.64.0.1", "169.254.0.1"]
NOT_PUBLIC += ["224.0.0.1", "192.0.0.9", "::1", "::", "fd00::1", "fe80::1", "ff02::1", "::ffff:10.250.0.1"]
NOT_PUBLIC += ["::10.250.0.1", "64:ff9b::10.250.0.1", "64:ff9b:1::1", "2002:afa:1::1"]


async def permits(rig, host, port=80, namespace=None):
    try:
        return bool(await rig.outbound.egress.resolve(namespace or rig.namespace, host, port))
    except Refused as refusal:
        assert "egress.allow" in str(refusal)
        return False


def add_service(kube, name, **spec):
    spec = {"ports": [{"port": 80}], "selector": {"app": name}, **spec}
    kube.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    return kube.get("service", name)["spec"].get("clusterIP")


def add_pod(kube, name, address, phase="Running", **spec):
    kube.wait("serviceaccount", "default", bool)
    spec = {"containers": [{"name": "main", "image": "none"}], **spec}
    kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    status = {"phase": phase, "podIP": address, "podIPs": [{"ip": address}]}
    kube.patch("pod", name, {"status": status}, "--subresource=status")


def add_endpoint(kube, service, address):
    metadata = {"name": service, "labels": {"kubernetes.io/service-name": service}}
    endpoints = {"addressType": "IPv4", "endpoints": [{"addresses": [address]}]}
    kube.apply({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata, **endpoints})


async def test_only_public_addresses_by_default(new_rig, names):
    rig = await new_rig()
    assert [address for address in NOT_PUBLIC if await permits(rig, address)] == []
    assert [await permits(rig, address) for address in (PUBLIC, PUBLIC_V6, f"64:ff9b::{PUBLIC}")] == [True] * 3
    names["mixed.example.test"] = ["10.250.0.1", PUBLIC, "::1"]
    assert await rig.outbound.egress.resolve(rig.namespace, "Mixed.Example.Test", 443) == [PUBLIC]


async def test_own_services_and_no_others(new_rig, kube, names):
    rig, other = await new_rig(), kube.new_namespace()
    mine, theirs = add_service(kube, "pay"), add_service(other, "pay")
    add_service(kube, "alias", type="ExternalName", externalName=f"pay.{other.namespace}.svc.cluster.local")
    names[f"pay.{kube.namespace}.svc"] = [mine]
    for name in (f"pay.{other.namespace}.svc", f"pay.{other.namespace}", f"alias.{kube.namespace}.svc", "pay"):
        names[name] = [theirs]

    assert await permits(rig, f"pay.{kube.namespace}.svc")
    assert await rig.outbound.egress.resolve(kube.namespace, "pay", 80) == [mine]
    assert not await permits(rig, mine, port=22)
    for host in (theirs, f"pay.{other.namespace}.svc", f"pay.{other.namespace}", f"alias.{kube.namespace}.svc"):
        assert not await permits(rig, host)
    api_server = kube.within("default").get("service", "kubernetes")["spec"]["clusterIP"]
    assert not await permits(rig, api_server, 443)


async def test_a_service_must_lead_to_the_namespaces_own_pods(new_rig, kube, names):
    rig, other = await new_rig(), kube.new_namespace()
    add_pod(kube, "mine", "10.250.1.1")
    add_pod(kube, "finished", "10.250.1.2", phase="Succeeded")
    add_pod(kube, "on-the-node", "10.250.1.3", hostNetwork=True)
    add_pod(other, "theirs", "10.250.1.4")
    assert [await permits(rig, f"10.250.1.{n}") for n in (1, 2, 3, 4)] == [True, False, False, False]

    for name, endpoint, permitted in (("own", "10.250.1.1", True), ("borrowed", "10.250.1.4", False)):
        address = add_service(kube, name, selector=None)
        add_endpoint(kube, name, endpoint)
        assert await permits(rig, address) is permitted

    add_service(kube, "headless", clusterIP="None")
    names[stale := f"db-0.headless.{kube.namespace}.svc"] = ["10.250.1.2"]
    with pytest.raises(Unavailable, match="not a running pod"):
        await permits(rig, stale)


async def test_the_clusters_addresses_are_refused_though_they_look_public(new_rig, kube, names):
    other = kube.new_namespace()
    add_pod(other, "theirs", "11.1.0.1")
    add_pod(kube, "mine", "11.1.0.2")
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": kube.namespace},
        "spec": {"podCIDR": "11.2.0.0/24"},
    }
    kube.apply(node | {"status": {"addresses": [{"type": "ExternalIP", "address": "11.3.0.1"}]}})
    names[service := f"pay.{other.namespace}.svc.cluster.local."] = ["11.5.0.1"]
    try:
        rig = await new_rig(cluster_cidrs=["11.4.0.0/16"])
        hosts = ["11.1.0.1", "11.2.0.9", "11.3.0.1", "11.4.0.1", service, "11.1.0.2", PUBLIC]
        assert [host for host in hosts if await permits(rig, host)] == ["11.1.0.2", PUBLIC]
    finally:
        kube("delete", "node", kube.namespace)


async def test_allow_entries_hold_for_their_ports_and_namespaces(new_rig, names):
    for name in ("db.corp.test", "a.api.test", "notapi.test"):
        names[name] = ["10.250.2.1"]
    database = {"host": "DB.corp.test", "ports": [5432], "namespaces": ["billing"]}
    rig = await new_rig(allow=[database, {"host": "*.api.test"}, {"cidr": "10.250.3.0/24"}])
    assert await permits(rig, "db.corp.test", 5432, "billing")
    assert not await permits(rig, "db.corp.test", 22, "billing")
    assert not await permits(rig, "db.corp.test", 5432, "shop")
    hosts = ["a.api.test", "notapi.test", "10.250.3.7", "::ffff:10.250.3.7", "10.250.2.1"]
    assert [await permits(rig, host) for host in hosts] == [True, False, True, True, False]


async def test_the_ledgers_service_is_refused_in_its_own_namespace_too(new_rig, kube, names):
    names["tide-postgres"] = [address := add_service(kube, "tide-postgres", ports=[{"port": 5432}])]
    assert await permits(await new_rig(), address, 5432)
    assert not await permits(await new_rig("postgresql://tide@tide-postgres/tide"), address, 5432)


async def test_it_works_with_roles_only(new_rig, kube):
    kube("create", "role", "tide", "--verb=list", "--resource=services,pods,endpointslices")
    kube("create", "rolebinding", "tide", "--role=tide", f"--serviceaccount={kube.namespace}:tide")
    address = add_service(kube, "pay")
    async with await Kube.connect(kube.kubeconfig) as admin:
        rig = await new_rig(api=admin.impersonating(kube.namespace, "tide"))
        assert [await permits(rig, host) for host in (address, PUBLIC, "10.250.0.1")] == [True, True, False]


async def test_a_refused_server_hears_nothing_however_it_is_spelled(new_rig, service, names, sql):
    rig = await new_rig()
    for name in ("innocent.example.test", "pay.theirs.svc", "localhost", "0x7f.1", "127.1", "2130706433"):
        names[name] = ["127.0.0.1"]
    for host in (*names, "127.0.0.1", "[::ffff:127.0.0.1]", "user@127.0.0.1"):
        url = f"http://{host}:{service.port}/"
        task = await rig.attempt({"http": {"url": url}})
        assert (task.state, "egress.allow" in task.error) == ("failed", True), task.error
    run, _ = await rig.select({"http": {"url": service.url}})
    assert (run.state, "egress.allow" in run.note) == ("skipped", True)
    assert "egress.allow" in (await rig.preview({"http": {"url": service.url}})).error
    assert service.requests == []

    task = await rig.attempt(sql("select 1"))
    assert (task.state, "egress.allow" in task.error) == ("failed", True)


async def test_a_name_that_turns_to_a_refused_address_is_refused(new_rig, service, names):
    rig = await new_rig(allow=[{"cidr": "127.0.0.2/32"}])
    effect = {"http": {"url": f"http://turns.example.test:{service.port}"}}
    names["turns.example.test"] = ["127.0.0.2"]  # permitted, and the service does not listen there
    assert (await rig.preview(effect)).error is None
    names["turns.example.test"] = ["127.0.0.1"]

    async def refused():
        return "egress.allow" in (await rig.attempt(effect)).error

    await eventually_async(refused)
    assert service.requests == []


async def test_work_goes_on_while_the_api_server_is_away(new_rig, kube, service, monkeypatch):
    monkeypatch.setattr("tide_operator.outbound.secrets.FRESH_SECONDS", 0)
    rig = await new_rig(allow=[{"cidr": "127.0.0.1/32"}])
    kube.secret("api", token="a-token")
    secrets = [{"secretKeyRef": {"name": "api", "key": "token"}, "into": "headers.X-Key"}]
    effect = {"http": {"url": service.url, "secrets": secrets}}
    assert (await rig.attempt(effect)).state == "done"

    async def away(*_, **__):
        raise KubeError(0, "cannot reach the API server")

    with monkeypatch.context() as outage:
        outage.setattr(rig.outbound.kube, "raw", away)
        assert (await rig.attempt(effect)).state == "done"
    kube("delete", "secret", "api")
    assert "no Secret api" in (await rig.attempt(effect)).error


async def test_names_that_never_resolve_hold_up_only_their_own_namespace(rig):
    asked, gate = [], asyncio.Event()

    async def resolver(host):
        if host.endswith(".silent.test"):
            asked.append(host)
            await gate.wait()
        return ["127.0.0.1"]

    egress = Egress(rig.outbound.kube, EgressRules(allow=LOOPBACK), None, resolver)
    stuck = asyncio.gather(*(egress.resolve("noisy", f"{n}.silent.test", 80) for n in range(100)))
    await eventually_async(lambda: asked)
    assert await egress.resolve("calm", "fine.example.test", 80) == ["127.0.0.1"]
    assert len(asked) == 8
    gate.set()
    assert len(await stuck) == 100
