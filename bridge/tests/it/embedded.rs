//! The embedded scheduler, driven by the real follower.

use std::sync::Arc;

use resplan_bridge::embedded::*;
use resplan_store::*;

use crate::support::*;

fn four_nodes() -> Cluster {
    cluster(&[("n", 4, &[], 1)])
}

fn recalled(site: &Site, application: ApplicationId) -> Vec<Recall> {
    site.allocations(application).iter().filter_map(|(id, _)| site.scheduler.recall(*id)).collect()
}

fn is_promised(site: &Site, application: ApplicationId) -> bool {
    site.allocations(application).iter().all(|(_, it)| matches!(it.claim, Claim::Promised(_)))
}

/// A ends and B starts at noon, each on the full pool, while unreserved work borrows idle room.
#[test]
fn back_to_back_reservations_hand_over_the_whole_pool() {
    let mut site = Site::new(&four_nodes());
    book(&mut site.plan, 1, &[(-60, 0, 4, 1)]);
    book(&mut site.plan, 2, &[(0, 60, 4, 1)]);
    let (a, b, other) = (site.submit_to(1), site.submit_to(2), site.submit("eve", "default"));
    let running = |site: &Site| [a, b, other].map(|it| site.running(it));
    site.ask(b, &Ask { gang: 4, ..ask(4, 1, "") });
    site.ask(a, &ask(2, 1, ""));
    site.ask(other, &ask(100, 1, ""));
    assert_eq!(running(&site), [0, 0, 4]);

    site.go_to(-60);
    assert_eq!(running(&site), [2, 0, 2], "what A leaves idle is lent");
    site.go_to(-2);
    assert_eq!(recalled(&site, other), []);
    site.go_to(-1);
    assert_eq!(recalled(&site, other), [Recall { containers: 1, by: minute(0) }; 2]);

    site.scheduler.release(site.allocations(other)[0].0, 1);
    site.go_to(-1);
    assert_eq!(running(&site), [2, 0, 1], "room that is given back is not lent again");
    site.go_to(0);
    assert_eq!(running(&site), [0, 4, 0]);
    assert!(is_promised(&site, b));
    site.scheduler.finish(b);
    site.go_to(1);
    assert_eq!(site.running(other), 4);
}

#[test]
fn leftovers_are_moved_or_killed_as_the_queue_says() {
    for (on_expiry, left) in [(OnExpiry::Move, 3), (OnExpiry::Kill, 0)] {
        let queues = vec![Queue { on_expiry, ..Queue::unlimited("q") }];
        let mut site = Site::new(&Cluster { queues, ..four_nodes() });
        book(&mut site.plan, 1, &[(0, 10, 3, 1)]);
        let application = site.submit_to(1);
        site.go_to(0);
        assert_eq!(site.ask(application, &ask(3, 1, "")), 3);
        site.go_to(10);
        assert_eq!(site.running(application), left);
        assert_eq!(site.scheduler.application(application).unwrap().leaf.reservation, None);
        assert_eq!(site.scheduler.ask(application, &ask(1, 1, "")).is_ok(), left > 0);
    }
}

#[test]
fn an_extended_reservation_keeps_the_nodes_that_the_next_was_to_have() {
    let mut site = Site::new(&four_nodes());
    book(&mut site.plan, 1, &[(0, 10, 2, 1)]);
    book(&mut site.plan, 3, &[(10, 20, 2, 1)]);
    let application = site.submit_to(1);
    site.go_to(0);
    site.ask(application, &ask(2, 1, ""));
    site.go_to(5);
    let nodes = site.nodes(application);
    book(&mut site.plan, 1, &[(0, 20, 2, 1)]);
    let rival = site.submit_to(3);
    site.go_to(15);
    assert_eq!(site.ask(rival, &ask(2, 1, "")), 2);
    assert_eq!(site.nodes(application), nodes);
    assert!(is_promised(&site, application));
}

#[test]
fn small_containers_keep_off_the_node_that_a_large_one_will_need() {
    let mut site = Site::new(&cluster(&[("n", 2, &[], 8)]));
    // Best fit alone puts 2 beside 1, and so 3 on the other node: 4 would find neither empty.
    let stages = [(0, 10, 1, 4), (1, 40, 1, 4), (2, 40, 1, 4), (20, 30, 1, 8)];
    for (id, stage) in (1..).zip(stages) {
        book(&mut site.plan, id, &[stage]);
    }
    for (id, (from, _, _, size)) in (1..).zip(stages) {
        site.go_to(from);
        let application = site.submit_to(id);
        assert_eq!(site.ask(application, &ask(1, size, "")), 1);
        assert!(is_promised(&site, application), "reservation {id}");
    }
}

#[test]
fn a_lost_node_kills_its_containers_and_they_start_again_on_borrowed_room() {
    let mut site = Site::new(&four_nodes());
    book(&mut site.plan, 1, &[(0, 30, 1, 1)]);
    let (application, other) = (site.submit_to(1), site.submit("eve", "default"));
    site.go_to(0);
    site.ask(application, &ask(1, 1, ""));
    assert_eq!(site.ask(other, &ask(9, 1, "")), 3);
    site.go_to(5);
    let (nodes, during) =
        (vec![site.nodes(application)[0].as_str().into()], Interval::since(minute(5)));
    let outage = Outage { nodes, during, announced: None };
    site.plan.edit_inventory(&[InventoryEdit::PutOutage(OutageId(0), outage)]).unwrap();
    site.go_to(5);
    assert_eq!(
        (site.running(application), site.scheduler.application(application).unwrap().lost),
        (0, 1)
    );
    assert_eq!(site.ask(application, &ask(2, 1, "")), 1, "it is owed one, and no more");
    assert!(matches!(site.allocations(application)[0].1.claim, Claim::Late(..)));
    assert_eq!(site.running(other), 2);
}

#[test]
fn a_gang_starts_whole_and_is_not_starved() {
    let mut site = Site::new(&four_nodes());
    let (small, gang) = (site.submit("eve", "default"), site.submit("ana", "default"));
    site.ask(small, &ask(2, 1, ""));
    assert_eq!(site.ask(gang, &Ask { gang: 3, ..ask(3, 1, "") }), 0);
    assert_eq!(site.ask(small, &ask(5, 1, "")), 2);
    site.scheduler.release(site.allocations(small)[0].0, 1);
    site.go_to(0);
    assert_eq!((site.running(gang), site.running(small)), (3, 1));
}

#[test]
fn a_queue_borrows_up_to_its_ceiling_and_gives_back_to_a_guarantee() {
    let max_capacity = percentages(&[("gpu", 80.0)]);
    let queues =
        vec![Queue { max_capacity, ..queue("a", &[("ALL", 50.0)]) }, queue("b", &[("ALL", 50.0)])];
    let mut site =
        Site::new(&Cluster { queues, ..cluster(&[("g", 10, &["gpu"], 1), ("n", 10, &[], 1)]) });
    let (a, b) = (site.submit("ana", "a"), site.submit("bo", "b"));
    assert_eq!(site.ask(a, &ask(99, 1, "gpu")), 8);
    assert_eq!(site.ask(a, &ask(99, 1, "NO_LABEL")), 18);
    assert_eq!(site.ask(b, &ask(99, 1, "gpu")), 5);
    assert_eq!(site.running(a), 15);
}

#[test]
fn a_reservation_counts_against_its_queues_ceiling() {
    let queues =
        vec![Queue { max_capacity: percentages(&[("ALL", 50.0)]), ..queue("q", &[("ALL", 50.0)]) }];
    let mut site = Site::new(&Cluster { queues, ..cluster(&[("n", 1, &[], 8)]) });
    book(&mut site.plan, 1, &[(0, 10, 3, 1)]);
    let (reserved, other) = (site.submit_to(1), site.submit("eve", "q"));
    assert_eq!(site.ask(other, &ask(9, 1, "")), 4);
    site.go_to(0);
    assert_eq!((site.ask(reserved, &ask(3, 1, "")), site.running(other)), (3, 1));
}

#[test]
fn only_non_exclusive_nodes_take_guests_and_they_take_their_room_back() {
    let labels = [("gpu".into(), Label::default()), ("ssd".into(), Label { exclusive: false })];
    let nodes = cluster(&[("n", 1, &[], 1), ("s", 2, &["ssd"], 1), ("g", 4, &["gpu", "ssd"], 1)]);
    let mut site = Site::new(&Cluster { labels: Some(labels.into()), ..nodes });
    let (guest, host) = (site.submit("eve", "default"), site.submit("ana", "default"));
    site.ask(guest, &ask(9, 1, "NO_LABEL"));
    assert_eq!(site.nodes(guest), ["n-1", "s-1", "s-2"]);
    assert_eq!(site.ask(host, &ask(9, 1, "ssd")), 6);
    assert_eq!(site.nodes(guest), ["n-1"]);
}

#[test]
fn access_is_checked_on_submit_on_each_ask_and_at_allocation() {
    let default_labels = Some("ssd".parse().unwrap());
    let queues = vec![Queue { default_labels, ..queue("etl", &[("!gpu", 100.0)]) }];
    let nodes = cluster(&[("g", 1, &["gpu"], 1), ("s", 1, &["ssd"], 1), ("n", 1, &[], 1)]);
    let mut site = Site::new(&Cluster { queues, ..nodes });
    let (user, queue, labels) = ("eve".into(), "etl".into(), Some("gpu".parse().unwrap()));
    let refusal = site.scheduler.submit(Submission { user, queue, reservation: None, labels });
    assert_eq!(
        refusal.unwrap_err().to_string(),
        "labels: queue `etl` has no access to any node that matches `gpu`"
    );

    let application = site.submit("eve", "etl");
    let on = |node: &str| Ask { place: Some(Place::Node(node.into())), ..ask(1, 1, "") };
    for (bad, field) in [
        (ask(1, 1, "gpu"), "labels"),
        (ask(1, 1, "sdd"), "labels"),
        (on("g-1"), "node"),
        (on("x"), "node"),
        (ask(1, 2, ""), "resources"),
        (ask(0, 1, ""), "containers"),
        (Ask { gang: 0, ..ask(1, 1, "") }, "gang"),
        (Ask { stage: Some(0), ..ask(1, 1, "") }, "stage"),
    ] {
        assert_eq!(site.scheduler.ask(application, &bad).unwrap_err().field(), field);
    }
    site.ask(application, &ask(2, 1, ""));
    site.ask(application, &on("n-1"));
    assert_eq!(site.nodes(application), ["s-1", "n-1"]);

    for (labels, running) in [(&["gpu", "ssd"][..], 2), (&["ssd"], 3)] {
        let kind =
            NodeKind { labels: LabelSet::new(labels.to_vec()).unwrap(), resources: cores(1) };
        site.plan.edit_inventory(&[InventoryEdit::PutNode("g-1".into(), kind)]).unwrap();
        site.go_to(0);
        assert_eq!(site.running(application), running);
    }
}

#[test]
fn a_cancelled_reservation_frees_its_waiting_applications() {
    let mut site = Site::new(&four_nodes());
    book(&mut site.plan, 1, &[(900, 910, 3, 1)]);
    let application = site.submit_to(1);
    site.go_to(0);
    assert_eq!(site.ask(application, &ask(3, 1, "")), 0);
    let id = BookingId::once(ReservationId(1));
    let cancelled = site.plan.booking(id).unwrap().cut_short(minute(0), Standing::Cancelled);
    site.plan.commit(&[Edit::Book(Arc::new(cancelled))], minute(0)).unwrap();
    site.go_to(0);
    assert_eq!(site.running(application), 3);
}
