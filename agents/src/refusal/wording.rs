//! A refusal as a sentence for a person.

use chrono_tz::Tz;
use resplan_store::{Definition, Interpreter, Quantity, counted, listed};

use super::{Cause, Obstacle, Refusal, Shortage};

impl Refusal {
    /// Says why `definition` was refused, with times in `zone`. It names the [`blockers`](Self::blockers).
    pub fn reason(&self, definition: &Definition, zone: Option<Tz>) -> String {
        let (labels, stage) = (&self.labels, definition.stages.get(self.stage));
        let subject = match stage.and_then(|stage| stage.name.as_ref()) {
            Some(name) => format!("stage `{name}`"),
            None if definition.stages.len() == 1 => "it".into(),
            None => format!("stage {}", self.stage),
        };
        let place =
            if stage.is_some_and(|stage| stage.same_partition) { "one partition of " } else { "" };
        let problem = match &self.obstacle {
            Obstacle::WindowTooShort { window, .. } if window.is_empty() => {
                format!(
                    "nothing is left of the window, which ends at {}",
                    window.end.in_words(zone)
                )
            }
            Obstacle::WindowTooShort { window, needed } => {
                let nodes =
                    if self.cause == Cause::Policy { "that its queue may book " } else { "" };
                format!(
                    "even with the nodes {nodes}to itself, the work from {subject} on takes {needed} on `{labels}`, but the window {} lasts {}",
                    window.in_words(zone),
                    window.length()
                )
            }
            Obstacle::NoNodes => format!("{subject} needs `{labels}`, which no node matches"),
            Obstacle::ContainerTooLarge { size, lacking: Some((resource, amount)) } => {
                let most = Quantity { resource, amount: *amount };
                format!(
                    "{subject} needs containers of {size}, but no node of `{labels}` has more than {most} {resource}"
                )
            }
            Obstacle::ContainerTooLarge { size, lacking: None } => {
                format!(
                    "{subject} needs containers of {size}, but no one node of `{labels}` has all of that"
                )
            }
            Obstacle::GangTooLarge { gang, size, most, nodes } => {
                let nodes = counted(*nodes, "node");
                format!(
                    "{subject} needs {gang} containers of {size} at once, but there is room for only {most} on the {nodes} of {place}`{labels}`, even when empty"
                )
            }
            Obstacle::Closed { queue, most: 0 } => format!(
                "{subject} needs `{labels}`, where queue `{queue}` has no share of any node that would do"
            ),
            Obstacle::Closed { queue, most } => {
                let gang = stage.map_or(0, |stage| stage.gang);
                format!(
                    "{subject} needs {gang} containers at once, but the nodes of {place}`{labels}` that queue `{queue}` has a share of hold only {most}"
                )
            }
            Obstacle::Shortage(shortage) => {
                shortage.words(&subject, &format!("{place}`{labels}`"), self.cause, zone)
            }
        };
        let is_choice = definition.interpreter == Interpreter::Any && definition.stages.len() > 1;
        if is_choice { format!("no alternative fits: {problem}") } else { problem }
    }

    /// The reservations most in the way. A server takes out those that the caller may not see.
    pub fn blockers(&self) -> &[super::Blocker] {
        match &self.obstacle {
            Obstacle::Shortage(shortage) => &shortage.blockers,
            _ => &[],
        }
    }

    /// Forgets the blockers that are not `visible`.
    pub fn hide_blockers(&mut self, visible: impl FnMut(&super::Blocker) -> bool) {
        if let Obstacle::Shortage(shortage) = &mut self.obstacle {
            shortage.blockers.retain(visible);
        }
    }
}

impl Shortage {
    fn words(&self, subject: &str, place: &str, cause: Cause, zone: Option<Tz>) -> String {
        let mut text = match self.placed {
            0 => format!("{subject} needs {} on {place}", counted(self.needed, "container")),
            placed => format!(
                "{subject} fits {} in waves on {place} and needs {} more",
                counted(placed, "container"),
                self.needed
            ),
        };
        text += &match (&self.limit, cause) {
            (Some(limit), _) => format!(", but {limit} leaves"),
            (None, Cause::NeverFits) => ", but even the empty cluster has".into(),
            (None, _) => ", but there is".into(),
        };
        text += &format!(" room for {} at best, {}", self.room, self.during.in_words(zone));
        text += &match &self.missing {
            Some((resource, amount)) => {
                format!(": {} {resource} short", Quantity { resource, amount: *amount })
            }
            None if self.limit.is_none() => {
                ": what is free lies in pieces too small for such containers".into()
            }
            None => String::new(),
        };
        if self.nodes_away > 0 {
            text += &format!(", with {} away", counted(self.nodes_away, "node"));
        }
        let mut names = Vec::new();
        for name in self.blockers.iter().map(|blocker| format!("`{}`", blocker.name)) {
            // Several occurrences of one series may be in the way.
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if !names.is_empty() {
            text += &format!("; most in the way: {}", listed(&names));
        }
        text
    }
}
