//! Lists of the bookings that a change of the cluster moves or evicts.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use resplan::api::Affected;
use resplan_store::Time;

/// An indented line for each reservation, such as ``12 `train` of ana, at 2030-03-01 09:00 CET``.
/// If they are evicted, `stop` is when.
pub fn lines(bookings: &[Affected], zone: Option<Tz>, stop: Option<Time>) -> Vec<String> {
    let mut reservations = BTreeMap::<_, Vec<_>>::new();
    bookings.iter().for_each(|booking| reservations.entry(booking.id).or_default().push(booking));
    let line = |bookings: Vec<&Affected>| {
        let Affected { id, name, user, .. } = bookings.first()?;
        // An occurrence far ahead may have had no place yet.
        let starts =
            bookings.iter().filter_map(|booking| Some(booking.start.or(booking.arrival)?.0));
        let ends = starts.clone().min().zip(starts.max());
        let when = ends.map(|(first, last)| match bookings.len() {
            1 => format!(", at {}", first.in_words(zone)),
            count => format!(
                ", {count} occurrences from {} to {}",
                first.in_words(zone),
                last.in_words(zone)
            ),
        });
        let runs = |it: &&Affected| it.start.zip(stop).is_some_and(|(start, stop)| start.0 <= stop);
        let fate = match (bookings.iter().any(runs), bookings.len()) {
            (false, _) => "",
            (true, 1) => "; it is running, and eviction stops it now",
            (true, _) => "; the first is running, and eviction stops it now",
        };
        Some(format!("  {id} `{name}` of {user}{}{fate}", when.unwrap_or_default()))
    };
    reservations.into_values().filter_map(line).collect()
}
