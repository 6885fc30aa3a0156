//! Chance that is the same in every run and every release, so that results repeat.

use resplan_store::Duration;

/// A linear congruential generator, with Knuth's multiplier.
#[derive(Default)]
pub(crate) struct Dice(u64);

impl Dice {
    /// A number from 0 up to 1.
    pub fn roll(&mut self) -> f64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A whole number from 0 up to `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        (self.roll() * limit as f64) as usize
    }

    /// A length from nothing up to `whole`.
    pub fn part_of(&mut self, whole: Duration) -> Duration {
        Duration::from_millis((self.roll() * whole.millis() as f64) as i64)
    }

    /// How far into a window with `slack` to start. The very end is likelier than any other start.
    pub fn delay(&mut self, slack: Duration) -> Duration {
        self.part_of(slack + Duration::from_millis(slack.millis() / 5)).min(slack)
    }

    /// Keeps `count` of `items`.
    pub fn keep<T>(&mut self, items: &mut Vec<T>, count: usize) {
        for place in 0..count.min(items.len()) {
            let other = place + self.below(items.len() - place);
            items.swap(place, other);
        }
        items.truncate(count);
    }
}
