//! Who uses how much, and how much they may. Every container is counted here, in one partition.

use resplan_store::{Layout, Limit, Name, PartitionId, Percent, QueueId};
use rustc_hash::FxHashMap;

use super::{AllocationId, AskId, Cause, Claim, Embedded, Notice, Part};
use crate::Amounts;

#[derive(Clone, Debug, Default)]
pub(super) struct Accounts {
    pub queues: FxHashMap<(QueueId, PartitionId), Account>,
    /// What each key of a queue's `user_peak` allows one user.
    user_limits: FxHashMap<Limit, Amounts>,
    users: FxHashMap<(Limit, Name), Amounts>,
    /// The oldest gang that waits for a queue's guarantee to come free. Later asks stay behind it.
    pub held_for: FxHashMap<(QueueId, PartitionId), AskId>,
}

/// One queue in one partition.
#[derive(Clone, Debug, Default)]
pub(super) struct Account {
    /// What its unreserved work is guaranteed.
    pub guarantee: Amounts,
    /// The most it may use, if that is less than all.
    pub ceiling: Option<Amounts>,
    pub used: Amounts,
    pub unreserved: Amounts,
}

impl Account {
    pub fn is_borrowing(&self) -> bool {
        self.unreserved.exceeds(&self.guarantee)
    }

    pub fn is_past_ceiling(&self) -> bool {
        self.ceiling.as_ref().is_some_and(|ceiling| self.used.exceeds(ceiling))
    }
}

fn user_peaks(
    layout: &Layout,
    queue: QueueId,
    partition: PartitionId,
) -> impl Iterator<Item = Limit> {
    let limits = layout.partitions()[partition.index()].limits(queue);
    limits.iter().copied().filter(|limit| matches!(limit, Limit::UserPeak(..)))
}

impl Accounts {
    /// Works out ceilings and user limits, given what is up in each partition.
    pub fn set_limits(&mut self, layout: &Layout, sizes: &[Amounts]) {
        let part =
            |percent: Percent, size: &Amounts| size.iter().map(|it| percent.of(it)).collect();
        self.user_limits.clear();
        for queue in layout.queues() {
            let Some(id) = layout.queue_id(&queue.name) else { continue };
            for (partition, size) in layout.partitions().iter().zip(sizes) {
                let ceiling = queue.ceiling(&partition.labels);
                if ceiling < Percent::FULL {
                    let account = self.queues.entry((id, partition.id)).or_default();
                    account.ceiling = Some(part(ceiling, size));
                }
                for limit in user_peaks(layout, id, partition.id) {
                    let room = self.user_limits.entry(limit).or_default();
                    room.add(size, partition.share(id).map_or(0, Percent::millionths) / 100);
                }
            }
        }
        // Shares were summed in parts of 10,000, so that small partitions do not round to nothing.
        for (limit, room) in &mut self.user_limits {
            if let Limit::UserPeak(queue, key) = *limit {
                let (_, percent) = layout.queues()[queue.index()].user_peak[key];
                *room = room.iter().map(|parts| percent.of(parts) / 10_000).collect();
            }
        }
    }

    /// How many more containers of `size` the limits of `queue` let `user` have in `partition`.
    pub fn user_room(
        &self,
        layout: &Layout,
        (queue, partition): (QueueId, PartitionId),
        user: &Name,
        size: &Amounts,
    ) -> u32 {
        let none = Amounts::default();
        let room = |limit| {
            let used = self.users.get(&(limit, user.clone())).unwrap_or(&none);
            self.user_limits.get(&limit).unwrap_or(&none).less(used).holds(size)
        };
        user_peaks(layout, queue, partition).map(room).min().unwrap_or(u32::MAX)
    }
}

impl Embedded {
    pub(super) fn partition_of(&self, node: usize) -> PartitionId {
        self.layout().pools()[self.nodes[node].pool.index()].partition
    }

    /// Adds `change` containers to an allocation, and to all that it counts against.
    pub(super) fn resize(&mut self, id: AllocationId, change: i64) {
        let Some(allocation) = self.allocations.get_mut(&id) else { return };
        allocation.containers = (i64::from(allocation.containers) + change) as u32;
        let (layout, size) = (self.plan.layout(), &allocation.size);
        let node = &mut self.nodes[allocation.node];
        let partition = layout.pools()[node.pool.index()].partition;
        let account = self.accounts.queues.entry((allocation.queue, partition)).or_default();

        node.used.add(size, change);
        account.used.add(size, change);
        if !matches!(allocation.claim, Claim::Promised(_)) {
            node.lent.add(size, change);
        }
        match allocation.claim {
            Claim::Promised(ticket) => {
                let seats = self.tickets.get_mut(&ticket).map(|ticket| &mut ticket.seats);
                if let Some(seat) = seats.and_then(|seats| seats.get_mut(&allocation.node)) {
                    seat.used.add(size, change);
                }
            }
            Claim::Late(ticket, span) => {
                node.late.add(span, size, change);
                self.tickets.entry(ticket).and_modify(|ticket| ticket.late += change);
            }
            Claim::Unreserved => account.unreserved.add(size, change),
            Claim::Guest => self.pools[node.pool.index()].guests += change,
        }
        for limit in user_peaks(layout, allocation.queue, partition) {
            let Some(application) = self.applications.get(&allocation.application) else { break };
            let key = (limit, application.submission.user.clone());
            self.accounts.users.entry(key).or_default().add(size, change);
        }
    }

    /// Lets running containers go on by another right.
    pub(super) fn reclaim(&mut self, id: AllocationId, claim: Claim) {
        let containers = self.allocations.get(&id).map_or(0, |it| i64::from(it.containers));
        self.resize(id, -containers);
        self.allocations.entry(id).and_modify(|allocation| allocation.claim = claim);
        self.resize(id, containers);
    }

    /// Forgets an allocation if nothing of it is left.
    pub(super) fn tidy(&mut self, id: AllocationId) {
        if self.allocations.get(&id).is_some_and(|allocation| allocation.containers == 0)
            && let Some(allocation) = self.allocations.remove(&id)
        {
            self.nodes[allocation.node].allocations.retain(|other| *other != id);
            if let Some(application) = self.applications.get_mut(&allocation.application) {
                application.allocations.remove(&id);
            }
        }
    }

    /// Stops all of an allocation, and says why.
    pub(super) fn stop(&mut self, id: AllocationId, cause: Cause) {
        let containers = self.allocations.get(&id).map_or(0, |allocation| allocation.containers);
        self.resize(id, -i64::from(containers));
        self.announce_stop(id, containers, cause);
        self.tidy(id);
    }

    pub(super) fn announce_stop(&mut self, id: AllocationId, containers: u32, cause: Cause) {
        let Some(allocation) = self.allocations.get(&id) else { return };
        if let Some(application) = self.applications.get_mut(&allocation.application) {
            match cause {
                Cause::Preempted => application.preempted += u64::from(containers),
                Cause::NodeLost => application.lost += u64::from(containers),
                Cause::Expired => {}
            }
        }
        let part = Part { allocation: id, pool: self.nodes[allocation.node].pool, containers };
        self.notices.push(Notice::Stopped(part, cause));
    }
}
