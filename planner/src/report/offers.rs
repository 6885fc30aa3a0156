//! An offer in words.

use chrono_tz::Tz;
use resplan_store::{Definition, Stage, Time, counted};

use super::first_few;
use crate::system::{Offer, OfferKind};

/// No more stages or dates than this are named.
const NAMED: usize = 3;

/// How `offer` differs from what was `asked`, as the end of "it would fit ...".
pub fn offer_in_words(asked: &Definition, offer: &Offer, zone: Option<Tz>) -> String {
    let offered = &offer.definition;
    let zone = asked.repeat.as_ref().and_then(|repeat| repeat.timezone).or(zone);
    let changed_stages = |words: fn(&Stage, &Stage) -> String| {
        let pairs = asked.stages.iter().zip(&offered.stages).enumerate();
        pairs.filter(|(_, (old, new))| old != new).map(move |(index, (old, new))| match &new.name {
            _ if asked.stages.len() == 1 => words(old, new),
            Some(name) => format!("{} for stage `{name}`", words(old, new)),
            None => format!("{} for stage {index}", words(old, new)),
        })
    };
    match offer.kind {
        OfferKind::LaterDeadline => format!(
            "with the deadline {} later, at {}",
            offered.deadline - asked.deadline,
            offered.deadline.in_words(zone)
        ),
        OfferKind::FewerContainers => {
            let fewer = changed_stages(|old, new| {
                format!("{} instead of {}", counted(new.containers, "container"), old.containers)
            });
            format!("with {}", first_few(fewer, NAMED))
        }
        OfferKind::WiderLabels => {
            let whole = offered.labels.iter().filter(|_| offered.labels != asked.labels);
            let stages = changed_stages(|_, new| {
                new.labels.iter().map(|labels| format!("`{labels}`")).collect()
            });
            format!(
                "on {}",
                first_few(whole.map(|labels| format!("`{labels}`")).chain(stages), NAMED)
            )
        }
        OfferKind::SkipClashes => {
            let is_new = |start: &&Time| asked.repeat.iter().all(|old| !old.skip.contains(start));
            let skipped = offered.repeat.iter().flat_map(|repeat| &repeat.skip).filter(is_new);
            format!("if it skips {}", first_few(skipped.map(|start| start.in_words(zone)), NAMED))
        }
        OfferKind::EndEarly => {
            let end = offered.repeat.as_ref().and_then(|repeat| repeat.ends_before);
            format!("if it ends before {}", end.unwrap_or(offered.deadline).in_words(zone))
        }
    }
}
