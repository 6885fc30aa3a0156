//! Requests as they stand in a file, and the shapes that production jobs take.

use std::fmt::Display;

use fastrand::Rng;
use resplan_store::{Duration, Time};
use serde::{Serialize, Serializer};

/// The resources of a node or a container.
#[derive(Clone, Copy, Serialize)]
pub struct Size {
    pub memory: i64,
    pub vcores: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub gpu: i64,
}

impl Size {
    /// That many of the ordinary container.
    pub const fn slots(count: i64) -> Self {
        Self { memory: 4096 * count, vcores: count, gpu: 0 }
    }

    /// The largest part that it takes of any resource of `whole`.
    fn share_of(self, whole: Self) -> f64 {
        [(self.memory, whole.memory), (self.vcores, whole.vcores), (self.gpu, whole.gpu)]
            .into_iter()
            .map(|(part, whole)| part as f64 / whole.max(1) as f64)
            .fold(0.0, f64::max)
    }
}

#[derive(Clone, Serialize)]
pub struct Stage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    pub containers: u32,
    pub gang: u32,
    #[serde(serialize_with = "as_text")]
    pub duration: Duration,
    pub resources: Size,
}

impl Stage {
    /// Ordinary containers that all start together.
    pub fn gang(containers: u32, minutes: u32) -> Self {
        let (duration, resources) = (Duration::minutes(minutes.into()), Size::slots(1));
        Self { name: None, after: Vec::new(), containers, gang: containers, duration, resources }
    }

    /// Ordinary containers that may run in waves.
    pub fn loose(containers: u32, minutes: u32) -> Self {
        Self { gang: 1, ..Self::gang(containers, minutes) }
    }
}

#[derive(Clone, Serialize)]
pub struct Job {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "some_as_text")]
    pub submitted: Option<Time>,
    #[serde(serialize_with = "as_text")]
    pub arrival: Time,
    #[serde(serialize_with = "as_text")]
    pub deadline: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<&'static str>,
    pub interpreter: &'static str,
    pub stages: Vec<Stage>,
}

impl Job {
    /// A job that has no window yet.
    pub fn new(interpreter: &'static str, stages: Vec<Stage>) -> Self {
        let (name, arrival, deadline) = ("job".to_owned(), Time::EPOCH, Time::EPOCH);
        let (user, submitted, labels, repeat) = Default::default();
        Self { name, user, submitted, arrival, deadline, labels, repeat, interpreter, stages }
    }

    pub fn within(self, arrival: Time, window: Duration) -> Self {
        Self { arrival, deadline: arrival + window, ..self }
    }

    /// A map-reduce job, a gang, a pipeline or a choice of two gangs. Widths and durations are
    /// log-normal, and no gang has more than `widest` containers.
    pub fn production(rng: &mut Rng, widest: u32) -> Self {
        let width = |rng: &mut Rng| log_normal(rng, f64::from(widest) / 12.0, 1.1).clamp(2, widest);
        let length = |rng: &mut Rng| log_normal(rng, 35.0, 0.9).clamp(2, 480);
        let (containers, minutes) = (width(rng), length(rng));
        let (whole, half) = (Stage::gang(containers, minutes), containers / 2);
        match rng.u32(0..100) {
            0..35 => Self::new("all", vec![whole]),
            35..70 => {
                let map = Stage::loose(3 * containers, (minutes / 3).max(2));
                Self::new("order", vec![map, Stage::loose(half, minutes)])
            }
            70..85 => {
                let stages = (0..rng.u32(3..=5)).map(|_| {
                    let stage = if rng.bool() { Stage::gang } else { Stage::loose };
                    stage(width(rng), length(rng))
                });
                Self::new("order", stages.collect())
            }
            85..93 => Self::new("order-no-gap", vec![whole, Stage::gang(half, length(rng))]),
            _ => Self::new("any", vec![whole, Stage::gang(half, 2 * minutes + 1)]),
        }
    }

    /// The least time in which it can run, whichever alternative is chosen.
    pub fn span(&self) -> Duration {
        let lengths = self.stages.iter().map(|stage| stage.duration.millis());
        let millis = if self.interpreter == "any" { lengths.max() } else { Some(lengths.sum()) };
        Duration::from_millis(millis.unwrap_or(0))
    }

    /// For how many hours it would fill a cluster of that size.
    pub fn work(&self, cluster: Size) -> f64 {
        let each = self.stages.iter().map(|stage| {
            stage.resources.share_of(cluster)
                * f64::from(stage.containers)
                * stage.duration.as_hours()
        });
        if self.interpreter == "any" { each.fold(f64::INFINITY, f64::min) } else { each.sum() }
    }
}

/// A whole number whose logarithm is normal, by the Box-Muller transform.
pub fn log_normal(rng: &mut Rng, median: f64, sigma: f64) -> u32 {
    let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
    (median * (sigma * normal).exp()) as u32
}

fn is_zero(amount: &i64) -> bool {
    *amount == 0
}

fn as_text<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(value)
}

fn some_as_text<S: Serializer>(time: &Option<Time>, to: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.to_string()).serialize(to)
}
