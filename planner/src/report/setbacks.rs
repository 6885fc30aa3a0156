//! What has no place, and why.

use std::io::{self, Write};

use super::{Report, offer_in_words};

const REJECTIONS: usize = 10;
const LOSSES: usize = 10;

impl Report<'_> {
    pub(super) fn write_rejections(&self, out: &mut dyn Write) -> io::Result<()> {
        let rejections = self.replay.entries().iter().filter_map(|entry| entry.rejection.as_ref());
        self.section(out, "Rejected", (rejections, REJECTIONS), |out, rejections| {
            for rejection in rejections {
                let (asked, cause) = (&rejection.request, rejection.refusal.cause.as_str());
                let reason = rejection.reason(self.zone());
                self.paragraph(out, "  ", &format!("{} ({cause}): {reason}", asked.name))?;
                for offer in &rejection.offers {
                    let offer = offer_in_words(asked, offer, self.zone());
                    self.paragraph(out, "    ", &format!("-> would fit {offer}"))?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn write_losses(&self, out: &mut dyn Write) -> io::Result<()> {
        let lost = self.replay.plan().bookings().filter(|booking| booking.standing.is_lost());
        self.section(out, "Lost", (lost, LOSSES), |out, lost| {
            lost.iter().try_for_each(|booking| {
                let which = match booking.id.occurrence() {
                    Some(start) => format!("occurrence of {}", start.wall_clock(self.zone())),
                    None => "evicted".into(),
                };
                let reason = self.replay.loss(booking.id).unwrap_or("there was no room");
                self.paragraph(out, "  ", &format!("{} ({which}): {reason}", booking.request.name))
            })
        })
    }
}
