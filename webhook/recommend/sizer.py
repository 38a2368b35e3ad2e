"""Chooses the CPU, memory and storage of one pod template from its workload's use."""

from collections.abc import Iterator

from webhook.engine.defaults import limit_for_heap
from webhook.engine.findings import POD_LEVEL
from webhook.kube.defaulting import with_defaults
from webhook.kube.heap import heap_share
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import ResourceRequirements
from webhook.kube.quantity import ZERO, Quantity
from webhook.kube.resources import CPU, MEMORY, SIDES, STORAGE, Side
from webhook.policy.effective import UNCONSTRAINED
from webhook.recommend.amounts import Range, bounds_of, highest, least_request, room_for_empty_dirs
from webhook.recommend.draft import Draft
from webhook.recommend.today import Today
from webhook.usage.need import Need, doubts_about, need_of
from webhook.usage.sizes import POD_MEMORY, POD_STORAGE, SizeKey, sizes_of


def container_key(container: ResourceRequirements, resource: str) -> SizeKey:
    """The pod level has a key too."""
    return "pod" if container.role == "pod" else "container", container.name, resource


class Sizer:
    """Writes into the draft. Unless it is to `lower`, all it gets today is a floor."""

    def __init__(self, draft: Draft, pod: Pod, today: Today, *, lower: bool) -> None:
        self._draft = draft
        self._workload = workload = today.workload
        self._usage = workload.usage
        self._lower = lower
        self._admitted = draft.simulate()
        ranges = self._admitted.limit_ranges
        # A file may be behind the cluster, and neither's values may be lowered on little evidence.
        self._in_force = [with_defaults(each, ranges) for each in (pod, workload.pod)]
        self._sizes_today = [size for each in self._in_force for size in sizes_of(each)]
        self._sizes_today += (*workload.running_sizes, *today.supplied)
        self._unknown = today.unknown
        self._heap_shares = {c.name: heap_share(c) for c, _ in pod.all_containers() if lower}
        self.notes: list[str] = []
        self.problems: list[str] = []

    def run(self) -> None:
        for index, container in self._containers():
            if not (self._is_shared(CPU) or self._is_managed(container, CPU)):
                self._size_cpu(index, container)
            if not self._is_managed(container, MEMORY):
                self._size_memory(index, container)
        if (pod_level := self._admitted.pod.pod_level) and not self._is_managed(pod_level, MEMORY):
            self._size_shared_memory()
        self._size_volumes()
        self._size_storage()
        self._pin_learned()
        if self._writes_storage:
            self._size_storage()  # The whole pod now has a limit, which must hold all that it uses.
            self._write_storage_defaults()
        self.notes, self.problems = [*dict.fromkeys(self.notes)], [*dict.fromkeys(self.problems)]

    @property
    def _writes_storage(self) -> bool:
        return any(change.resource == STORAGE for change in self._draft.changes)

    def _note(self, container: ResourceRequirements, text: str) -> None:
        self.notes.append(f"{container.subject}: {text}")

    def _containers(self) -> Iterator[tuple[int, ResourceRequirements]]:
        """As they would be admitted today."""
        for index, container in enumerate(self._admitted.pod.containers):
            if not self._admitted.context.policies[index].is_exempt and not container.invalid:
                yield index, container

    def _is_shared(self, resource: str) -> bool:
        """A pod-level value that the API server sums from the containers follows their sizes."""
        return resource in self._admitted.shared and self._draft.written.sets_at_pod_level(resource)

    def _written(self, name: str, resource: str, side: Side) -> Quantity | None:
        """By the author, or by a LimitRange."""
        containers = (c for pod in self._in_force for c in pod.containers if c.name == name)
        return max(filter(None, (c.on(side).get(resource) for c in containers)), default=None)

    def _today(self, key: SizeKey, side: Side) -> Quantity:
        """The most that is written or supplied, or that a running pod was resized to."""
        own = (each for each in self._sizes_today if each.key == key)
        return highest(ZERO, *(each.request if side == "request" else each.limit for each in own))

    def _is_managed(self, container: ResourceRequirements, resource: str) -> bool:
        if vpa := self._workload.autoscalers.vertical_for(resource, container.name):
            self._note(container, f"its {resource} is left alone, since {vpa} manages it")
        return bool(vpa)

    def _is_held(self, container: ResourceRequirements, resource: str) -> bool:
        """Whether it has a request that an autoscaler scales by."""
        target = self._workload.autoscalers.target_for(resource, container.name)
        is_written = container.role == "pod" or self._written(container.name, resource, "request")
        if target and is_written:
            why = f"the utilisation target of {target.autoscaler} depends on it"
            self._note(container, f"its {resource} request is left alone, since {why}")
        return bool(target and is_written)

    def _request_for_target(
        self, container: ResourceRequirements, resource: str
    ) -> Quantity | None:
        """For one that is not held: the request with which today's use adds no replica."""
        target = self._workload.autoscalers.target_for(resource, container.name)
        if not target or self._is_shared(resource):
            return None
        need = self._need(container, resource)
        if need.peak is None or not (resource == CPU or need.is_complete):
            why = f"{target.autoscaler} needs a {resource} request, and too little was measured"
            self._note(container, f"{why} to recommend one; write it yourself, or look again later")
            return None
        return Quantity.of(max(-(-need.peak * 100 // target.percent), 1))

    def _need(self, container: ResourceRequirements, resource: str) -> Need:
        return need_of(self._usage, container_key(container, resource))

    def _safe_amount(self, key: SizeKey, *, is_written: bool) -> Quantity | None:
        """The need, unless writing it would limit what has no limit, on too little evidence."""
        need, measured = need_of(self._usage, key), self._usage[key]
        is_written |= key[0] != "volume" and key[2] == STORAGE and self._writes_storage
        is_limited = (
            is_written or self._workload.is_enforced or measured.limit or measured.killed_at
        )
        return need.amount if is_limited or need.is_complete else None

    def _safe_limit(self, container: ResourceRequirements, resource: str) -> Quantity | None:
        is_written = bool(self._written(container.name, resource, "limit"))
        return self._safe_amount(container_key(container, resource), is_written=is_written)

    def _may_lower(self, container: ResourceRequirements, resource: str) -> bool:
        if not self._lower:
            return False
        doubts = doubts_about(self._usage, container.name, resource)
        if why := self._unknown.get(container_key(container, MEMORY)):
            doubts = [*doubts, why]  # It may have a peak or a kill from before the history.
        if resource == MEMORY and (share := self._heap_shares.get(container.name)):
            doubts = doubts or [share.reason]  # The file may have a flag that the cluster lacks.
        if doubts:
            self._note(container, f"its {resource} is not lowered: {'; '.join(doubts)}")
        return not doubts

    def _size_cpu(self, index: int, container: ResourceRequirements) -> None:
        need = self._need(container, CPU).amount
        if self._is_held(container, CPU):
            return
        for_target = self._request_for_target(container, CPU)
        if need is None:
            return
        need = highest(need, for_target)
        request, limit = container.requests.get(CPU), container.limits.get(CPU) or None
        has_own_limit = bool(self._written(container.name, CPU, "limit"))
        if has_own_limit and request == limit:
            self._note(container, "its cpu request is left alone, since it equals its limit")
            return
        if limit and not has_own_limit:
            # The webhook derives a limit from the request, and a lower one would throttle more.
            need = highest(need, request)
        if limit:
            need = highest(need, Quantity.of(least_request(self._admitted, index, CPU, limit)))
        bounds = bounds_of(self._admitted, index, CPU, "request")
        # Too little CPU only slows it down, so here a maximum wins over the need.
        caps = [bounds.maximum, limit if has_own_limit else None]
        amount = min([bounds.fit(CPU, need), *filter(None, caps)])
        today = highest(self._today(container_key(container, CPU), "request"), request)
        if not (need <= amount < today and self._may_lower(container, CPU)):
            amount = today if today >= need and today else highest(amount, today)
        if why := self._unknown.get(container_key(container, CPU)):
            self._note(container, f"its cpu request is not written, since {why}")
        elif amount != request or for_target:
            self._draft.set(index, CPU, "request", amount)

    def _size_memory(self, index: int, container: ResourceRequirements) -> None:
        request, limit = container.requests.get(MEMORY), container.limits.get(MEMORY) or None
        is_held, measured = self._is_held(container, MEMORY), self._need(container, MEMORY)
        need = self._safe_limit(container, MEMORY)
        for_target = None if is_held else self._request_for_target(container, MEMORY)
        if not need or is_held or self._is_shared(MEMORY) or not measured.is_complete:
            if need and limit and limit < need:
                self._raise_memory_limit(index, container, need, is_held)
            elif limit and not is_held:
                self._may_lower(container, MEMORY)  # Only to say why not.
            return
        need = highest(need, for_target)
        if container.heap:
            # Its runtime grows the heap to that size before it collects in earnest.
            for_heap = limit_for_heap(container.heap)
            need = highest(need, min(for_heap, limit) if limit else for_heap)
        amounts: dict[Side, Quantity] = {}
        for side in SIDES if limit or self._needs_limit(index, MEMORY) else SIDES[:1]:
            bounds = bounds_of(self._admitted, index, MEMORY, side)
            today = self._today(container_key(container, MEMORY), side)
            amounts[side] = highest(today, container.on(side).get(MEMORY))
            if amounts[side] < need:
                amounts[side] = bounds.fit(MEMORY, need)
            elif self._may_lower(container, MEMORY):
                amounts[side] = min(amounts[side], bounds.fit(MEMORY, highest(need, measured.peak)))
        if "limit" in amounts:
            if limit and limit >= need:  # Rounding a request up is no reason to raise its limit.
                amounts["request"] = min(amounts["request"], highest(amounts["limit"], request))
            amounts["limit"] = highest(amounts["limit"], amounts["request"])
            least = least_request(self._admitted, index, MEMORY, amounts["limit"])
            amounts["request"] = highest(amounts["request"], Quantity.of(least, "binary"))
        # A limit that Plimsoll supplies is left to it, since writing it would make it the author's.
        if (amounts["request"], amounts.get("limit")) != (request, limit) or for_target:
            self._write(index, container, MEMORY, amounts)

    def _write(
        self, index: int, container: ResourceRequirements, resource: str, new: dict[Side, Quantity]
    ) -> None:
        """Unless Plimsoll supplies its limit, and might supply more than this."""
        key, most = container_key(container, resource), max(new.values())
        if not (why := self._unknown.get(key)):
            for side, amount in new.items():
                self._draft.set(index, resource, side, amount)
        elif most <= self._today(key, "limit"):
            self._note(container, f"its {resource} limit is not written, since {why}")
        else:
            needs = f"it needs {most} of {resource}, which is not written"
            self.problems.append(f"{container.subject}: {needs}, since {why}")

    def _needs_limit(self, index: int, resource: str) -> bool:
        return self._admitted.constraints[index].get(resource, UNCONSTRAINED).needs_limit

    def _raise_memory_limit(
        self, index: int, container: ResourceRequirements, need: Quantity, is_held: bool
    ) -> None:
        limit = bounds_of(self._admitted, index, MEMORY, "limit").fit(MEMORY, need)
        limit = highest(limit, self._today(container_key(container, MEMORY), "limit"))
        least = least_request(self._admitted, index, MEMORY, limit)
        if is_held and least > container.requests.get(MEMORY, 0):
            self.problems.append(
                f"{container.subject}: it needs {need} of memory, and the policy would raise its "
                "request with its limit; set both, and adjust the autoscaler's target"
            )
        elif not is_held and container.requests.get(MEMORY) == container.limits.get(MEMORY):
            self._write(index, container, MEMORY, dict.fromkeys(SIDES, limit))  # Keeps its QoS.
        else:
            self._raise_limit(index, container, MEMORY, limit)

    def _raise_limit(
        self, index: int, container: ResourceRequirements, resource: str, limit: Quantity
    ) -> None:
        """The request is written too, or else Kubernetes would copy the limit into it."""
        key = container_key(container, resource)
        limit = highest(limit, self._today(key, "limit"))
        least = Quantity.of(least_request(self._admitted, index, resource, limit), "binary")
        request = highest(least, container.requests.get(resource))
        if not self._draft.is_written(index, resource, "request"):
            request = highest(request, self._today(key, "request"))
        self._write(
            index, container, resource, {"request": request, "limit": highest(limit, request)}
        )

    def _size_shared_memory(self) -> None:
        """The pod-level limit is only ever raised: the containers' peaks may not coincide."""
        simulated = self._draft.simulate()
        pod_level = simulated.pod.pod_level
        if pod_level is None or MEMORY not in simulated.shared:
            return
        self.notes.append("its containers share the pod's own memory, which is never lowered")
        is_written = MEMORY in self._draft.written.all_requirements()[POD_LEVEL].limits
        need = self._safe_amount(POD_MEMORY, is_written=is_written)
        if not (need and (limit := pod_level.limits.get(MEMORY)) and limit < need):
            return
        is_held = self._is_held(pod_level, MEMORY)
        self._raise_memory_limit(POD_LEVEL, pod_level, need, is_held)

    def _size_volumes(self) -> None:
        policy = self._admitted.context.policies[POD_LEVEL]
        bounds = Range(policy.size_limit.min, policy.size_limit.max)
        for volume in self._admitted.pod.empty_dirs if not policy.is_exempt else ():
            size = volume.size_limit
            key: SizeKey = "volume", volume.written.name, STORAGE
            need = self._safe_amount(key, is_written=volume.written.size_limit is not None)
            is_missing = not size and policy.size_limit.presence == "required"
            if need and (size < need if size else is_missing):
                size = highest(bounds.fit(STORAGE, need), self._today(key, "limit"))
                self._draft.set_size_limit(volume.written.name, size)

    def _size_storage(self) -> None:
        """Only where use nears a limit, or where a required limit has no default."""
        pod = self._draft.simulate().pod  # A raised sizeLimit may have raised a default.
        sizable = [index for index, _ in self._containers()]
        for index in sizable:
            container = pod.containers[index]
            need, limit = self._safe_limit(container, STORAGE), container.limits.get(STORAGE)
            is_missing = (
                self._needs_limit(index, STORAGE) and self._need(container, STORAGE).is_complete
            )
            if need and (limit < need if limit else is_missing):
                self._raise_storage(index, container, need)

        pod = self._draft.simulate().pod
        is_written = any(self._written(each.name, STORAGE, "limit") for each in pod.containers)
        need = self._safe_amount(POD_STORAGE, is_written=is_written)
        if need and (room := room_for_empty_dirs(pod, sizable, need)):
            holder, share = room
            self._raise_storage(holder, pod.containers[holder], share)

    def _pin_learned(self) -> None:
        """A learned size is kept only by this cluster, and the manifest would run anywhere."""
        simulated = self._draft.simulate()
        for change in (c for c in simulated.changes.values() if c.is_learned and c.side == "limit"):
            assert change.resource and change.value
            container = simulated.pod.containers[change.index]
            if self._workload.is_enforced or self._need(container, change.resource).is_complete:
                self._raise_limit(change.index, container, change.resource, change.value)

    def _write_storage_defaults(self) -> None:
        """Once one container has a storage limit, the total of the limits caps the whole pod.

        Where the webhook adds no defaults, as in the baseline, that one limit would be the total.
        """
        admitted = self._draft.simulate().pod
        written = with_defaults(self._draft.pod, self._admitted.limit_ranges)
        for index, _ in self._containers():
            container = admitted.containers[index]
            is_default = STORAGE not in written.containers[index].limits
            if is_default and container.role != "init" and (limit := container.limits.get(STORAGE)):
                self._raise_limit(index, container, STORAGE, limit)

    def _raise_storage(self, index: int, container: ResourceRequirements, need: Quantity) -> None:
        limit = bounds_of(self._admitted, index, STORAGE, "limit").fit(STORAGE, need)
        self._raise_limit(index, container, STORAGE, limit)
