//! Chance that is the same in every run and every release, so that results repeat.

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
}
