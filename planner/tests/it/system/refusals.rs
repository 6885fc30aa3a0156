//! The sentences that users read, one of each kind.

use super::script::{check, nodes};

#[test]
fn what_can_never_fit() {
    check(
        &("labels = [\"gpu\", \"ssd\", \"fpga\"]\n".to_owned()
            + &nodes("2:gpu:gpu=8,vcores=8 2:gpu+ssd:gpu=4,vcores=32")),
        "submit A 10:00..11:00 1x1h:gpu=1@fpga \
             => never-fits: it needs `fpga`, which no node matches.
         submit A 10:00..11:00 1x1h:gpu=9 \
             => never-fits: it needs containers of {9 gpu}, but no node has more than 8 gpu.
         submit A 10:00..11:00 1x1h:gpu=1,memory=1G \
             => never-fits: it needs containers of {1 gpu, 1GiB memory}, but no node has any \
                memory.
         submit A 10:00..11:00 1x1h:gpu=8,vcores=32 \
             => never-fits: it needs containers of {8 gpu, 32 vcores}, but no node has all of \
                that.
         submit A 10:00..11:00 5x1h:gpu=4 0.same_partition=true \
             => never-fits: it needs 5 containers of {4 gpu} at once in one partition, but even \
                with nothing booked there is room for only 4, on 2 nodes.
         submit A 10:00..11:00 1x2h:gpu=1 \
             => never-fits: it takes 2h, but the window from 2030-03-01 10:00 to 11:00 UTC lasts \
                only 1h.
         submit A 10:00..12:00 1x2h:gpu=1 1x1h:gpu=1 interpreter=order \
             => never-fits: stage 0 and the stages after it take at least 3h, but the window \
                from 2030-03-01 10:00 to 12:00 UTC lasts only 2h.
         submit A 10:00..12:00 6x1h/1:gpu=8 \
             => never-fits: it takes at least 3h in waves, but the window from 2030-03-01 10:00 \
                to 12:00 UTC lasts only 2h.
         submit A 10:00..11:00 2x1h:gpu=8 1x1h:gpu=8 \
             => never-fits: stage 0 needs 2 containers beside the other stages, but even the \
                empty cluster has room for 1 at most; from 2030-03-01 10:00 to 11:00 UTC it is \
                short by 8 gpu.
         submit A 10:00..11:00 9x1h:gpu=8 1x2h:gpu=8 interpreter=any \
             => never-fits: no alternative fits: stage 0 needs 9 containers of {8 gpu} at once, \
                but even with nothing booked there is room for only 2, on 2 nodes.
         clock 12:00
         submit A 10:00..11:00 1x1h:gpu=1 \
             => never-fits: nothing is left of the window, which ends at 2030-03-01 11:00 UTC.
         submit A 10:00..12:30 1x1h:gpu=1 \
             => never-fits: it takes 1h, but the window from 2030-03-01 12:00 to 12:30 UTC lasts \
                only 30m.
         submit A 10:00..11:00 1x1h:gpu=1 repeat=10m ends_before=2030-03-01T10:30Z \
             => never-fits: nothing is left of the window, which ends at 2030-03-01 11:20 UTC.",
    );
}

#[test]
fn what_the_policy_forbids() {
    let queues = r#"
        [queues.ml]
        capacity = { gpu = 100, ssd = 50 }
        user_peak = { gpu = 50 }
        user_average = { ssd = 10 }"#;
    check(
        &(nodes("4:gpu 4:ssd 4") + queues),
        "submit A 10:00..11:00 1x1h@NO_LABEL \
             => policy: queue `ml` has no share of any node of `NO_LABEL` that it could run on \
                -> on `NO_LABEL || gpu`.
         submit A 10:00..11:00 6x1h@!gpu \
             => policy: it needs 6 containers at once on `!gpu`, but the nodes there that queue \
                `ml` may book hold only 4 -> with 2 containers instead of 6.
         submit A 10:00..11:00 3x1h@ssd \
             => policy: it needs 3 containers on `ssd`, but queue `ml`'s share of 50% of \
                partition ssd leaves room for 2 at most; from 2030-03-01 10:00 to 11:00 UTC it \
                is short by 1 slot -> with 2 containers instead of 3 -> on `ssd || gpu`.
         submit A 10:00..11:00 3x1h@gpu \
             => policy: it needs 3 containers on `gpu`, but queue `ml`'s user_peak of 50% of \
                `gpu` leaves room for 2 at most; from 2030-03-01 10:00 to 11:00 UTC it is short \
                by 1 slot -> with 2 containers instead of 3 -> on `gpu || ssd`.
         submit A 10:00..20:00 2x3h@ssd \
             => policy: it needs 2 containers on `ssd`, but queue `ml`'s user_average of 10% of \
                `ssd` over 1d leaves room for 1 at most; from 2030-03-01 10:00 to 13:00 UTC it \
                is short by 1 slot -> with 1 container instead of 2 -> on `ssd || gpu`.
         submit A 10:00..12:00 6x1h/1@gpu \
             => policy: it fits 4 containers in waves on `gpu` and needs 2 more, but queue \
                `ml`'s user_peak of 50% of `gpu` leaves no room; from 2030-03-01 10:00 to 11:00 \
                UTC it is short by 2 slot -> with the deadline 1h later, at 2030-03-01 13:00 UTC \
                -> with 4 containers instead of 6 -> on `gpu || ssd`.
         submit A 10:00..12:00 12x1h/1@!gpu \
             => policy: it takes at least 3h in waves on the nodes of `!gpu` that queue `ml` may \
                book, but the window from 2030-03-01 10:00 to 12:00 UTC lasts only 2h -> with \
                the deadline 1d23h24m later, at 2030-03-03 11:24 UTC -> with 4 containers \
                instead of 12.
         submit mine 10:00..12:00 2x2h@gpu
         submit A 10:00..12:00 1x1h@gpu \
             => policy: it needs 1 container on `gpu`, but queue `ml`'s user_peak of 50% of \
                `gpu` leaves no room; from 2030-03-01 10:00 to 11:00 UTC it is short by 1 slot; \
                most in the way: `mine` -> with the deadline 1h later, at 2030-03-01 13:00 UTC \
                -> on `gpu || ssd`.
         submit theirs 10:00..12:00 2x2h@gpu user=other
         submit A 10:00..12:00 1x1h@gpu \
             => busy: it needs 1 container on `gpu`, but there is no room; from 2030-03-01 10:00 \
                to 11:00 UTC it is short by 1 slot; most in the way: `mine` and `theirs` -> with \
                the deadline 1h later, at 2030-03-01 13:00 UTC -> on `gpu || ssd`.",
    );
}

#[test]
fn what_others_are_in_the_way_of() {
    check(
        &nodes("4:gpu 2:ssd"),
        "submit X 10:00..12:00 2x2h@gpu
         submit Y 10:00..12:00 1x2h@gpu
         submit A 10:00..12:00 2x1h@gpu \
             => busy: it needs 2 containers on `gpu`, but there is room for 1 at most; from \
                2030-03-01 10:00 to 11:00 UTC it is short by 1 slot; most in the way: `X` and \
                `Y` -> with the deadline 1h later, at 2030-03-01 13:00 UTC -> with 1 container \
                instead of 2 -> on `gpu || ssd`.
         submit A 10:00..12:00 4x1h/1@gpu \
             => busy: it fits 2 containers in waves on `gpu` and needs 2 more, but there is no \
                room; from 2030-03-01 10:00 to 11:00 UTC it is short by 2 slot; most in the way: \
                `X` and `Y` -> with the deadline 1h later, at 2030-03-01 13:00 UTC -> with 2 \
                containers instead of 4 -> on `gpu || ssd`.
         submit A 10:00..12:00 1x1h@ssd 2x1h@gpu interpreter=order 1.name=train \
             => busy: stage `train` needs 2 containers on `gpu`, but there is room for 1 at \
                most; from 2030-03-01 11:00 to 12:00 UTC it is short by 1 slot; most in the way: \
                `X` and `Y` -> with the deadline 1h later, at 2030-03-01 13:00 UTC -> with 1 \
                container instead of 2 for stage `train` -> on `gpu || ssd` for stage `train`.
         submit A 10:00..12:00 2x1h@gpu 3x1h@gpu interpreter=any \
             => busy: no alternative fits: stage 0 needs 2 containers on `gpu`, but there is \
                room for 1 at most; from 2030-03-01 10:00 to 11:00 UTC it is short by 1 slot; \
                most in the way: `X` and `Y` -> with the deadline 1h later, at 2030-03-01 13:00 \
                UTC -> with 1 container instead of 2 for stage 0 -> on `gpu || ssd` for stage 0.
         outage n2-1,n2-2 09:00..11:00
         submit A 10:00..11:00 1x1h@ssd \
             => busy: it needs 1 container on `ssd`, but there is no room; from 2030-03-01 10:00 \
                to 11:00 UTC it is short by 1 slot, with 2 nodes away -> with the deadline 1h \
                later, at 2030-03-01 12:00 UTC -> on `ssd || gpu`.
         submit daily 14:00..15:00 6x1h repeat=24h
         submit A 14:00..15:00 1x1h repeat=FREQ=WEEKLY;COUNT=3 timezone=UTC \
             => busy: the occurrences of 2030-03-01 14:00 UTC, 2030-03-08 14:00 UTC and \
                2030-03-15 14:00 UTC have no room; for the first, it needs 1 container, but \
                there is no room; from 2030-03-01 14:00 to 15:00 UTC it is short by 1 slot; most \
                in the way: `daily` -> with the deadline 1h later, at 2030-03-01 16:00 UTC.
         submit A 14:00..15:00 1x1h repeat=FREQ=WEEKLY timezone=UTC \
             => busy: the occurrences of 2030-03-01 14:00 UTC, 2030-03-08 14:00 UTC, 2030-03-15 \
                14:00 UTC, 2030-03-22 14:00 UTC, 2030-03-29 14:00 UTC and many more have no \
                room; for the first, it needs 1 container, but there is no room; from 2030-03-01 \
                14:00 to 15:00 UTC it is short by 1 slot; most in the way: `daily` -> with the \
                deadline 1h later, at 2030-03-01 16:00 UTC.
         submit A 15:00..16:00 1x1h repeat=FREQ=DAILY timezone=Europe/Berlin \
             => busy: the occurrences of 2030-03-31 16:00 CEST, 2030-04-01 16:00 CEST, \
                2030-04-02 16:00 CEST, 2030-04-03 16:00 CEST, 2030-04-04 16:00 CEST and many \
                more have no room; for the first, it needs 1 container, but there is no room; \
                from 2030-03-31 16:00 to 17:00 CEST it is short by 1 slot; most in the way: \
                `daily` -> with the deadline 1h later, at 2030-03-01 18:00 CET -> if it ends \
                before 2030-03-31 16:00 CEST.",
    );
}
