//! The kinds of workload. The same seed gives the same one.

use fastrand::Rng;
use resplan_store::{Duration, Time};

use super::Workload;
use super::jobs::{Job, Size, Stage, log_normal};

const NODE: Size = Size::slots(32);
const HEAD: &str = "step = \"1m\"\ntimezone = \"Europe/Berlin\"\n";

/// A group of nodes, as it stands in a cluster file.
pub fn nodes(name: &str, count: i64, labels: &[&str], size: Size) -> String {
    let Size { memory, vcores, gpu } = size;
    let gpu = if gpu > 0 { format!(", gpu = {gpu}") } else { String::new() };
    format!(
        "\n[[nodes]]\nname = {name:?}\ncount = {count}\nlabels = {labels:?}\n\
         resources = {{ memory = {memory}, vcores = {vcores}{gpu} }}\n"
    )
}

/// Makes workloads. `load` is the work that is asked for over the work that the cluster can do.
pub struct Generator {
    pub rng: Rng,
    /// The earliest arrival, on a whole hour.
    pub start: Time,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        const MONDAY_7_JANUARY_2030: Duration = Duration::days(21_921);
        Self { rng: Rng::with_seed(seed), start: Time::EPOCH + MONDAY_7_JANUARY_2030 }
    }

    /// Production jobs on 400 equal nodes, each booked up to a day ahead.
    pub fn mixed(&mut self, count: usize, load: f64) -> Workload {
        let jobs = (0..count).map(|_| Job::production(&mut self.rng, 6400)).collect();
        let jobs = self.spread(jobs, Size::slots(400 * 32), load, 1);
        Workload { cluster: HEAD.to_owned() + &nodes("node", 400, &[], NODE), jobs }
    }

    /// As [`mixed`](Self::mixed), but all submitted at once and in no order, before any of it runs.
    pub fn batch(&mut self, count: usize, load: f64) -> Workload {
        let mut workload = self.mixed(count, load);
        self.rng.shuffle(&mut workload.jobs);
        self.book_ahead(workload)
    }

    /// Narrow production jobs, all booked ahead, that all have room. About 60 run at a time.
    pub fn narrow(&mut self, count: usize) -> Workload {
        let jobs = (0..count).map(|_| Job::production(&mut self.rng, 600)).collect();
        let jobs = self.spread(jobs, Size::slots(400 * 32), 0.43, 1);
        self.book_ahead(Workload {
            cluster: HEAD.to_owned() + &nodes("node", 400, &[], NODE),
            jobs,
        })
    }

    /// As [`batch`](Self::batch); then a quarter of the nodes go for good.
    pub fn outage(&mut self, count: usize) -> Workload {
        let mut workload = self.batch(count, 0.7);
        let lost: Vec<_> = (1..=100).map(|number| format!("node-{number}")).collect();
        let at = self.start - Duration::hours(1);
        workload.cluster +=
            &format!("\n[[outages]]\nnodes = {lost:?}\nfrom = \"{at}\"\nannounced = \"{at}\"\n");
        workload
    }

    /// Production jobs with label expressions, on nine partitions.
    pub fn labelled(&mut self, count: usize) -> Workload {
        let mut cluster = HEAD.to_owned() + &nodes("plain", 120, &[], NODE);
        let axes = [["x86", "arm"], ["ssd", "hdd"], ["east", "west"]];
        for bits in 0..8 {
            let labels = [0, 1, 2].map(|axis| axes[axis][bits >> (2 - axis) & 1]);
            cluster += &nodes(&labels.join("-"), 35, &labels, NODE);
        }
        let expressions: Vec<_> = "ALL, ALL, ALL, NO_LABEL, NO_LABEL, east || NO_LABEL, x86, arm, \
            ssd, !ssd, x86 && ssd, ssd && !east, arm && west, hdd && (east || arm)"
            .split(", ")
            .collect();
        let jobs = (0..count).map(|_| Job {
            labels: self.rng.choice(&expressions).map(ToString::to_string),
            ..Job::production(&mut self.rng, 1120)
        });
        let jobs = jobs.collect();
        Workload { cluster, jobs: self.spread(jobs, Size::slots(400 * 32), 0.9, 1) }
    }

    /// Production jobs, booked up to a week ahead, on `100 * zones` partitions of ten nodes.
    pub fn wide(&mut self, count: usize, zones: u32) -> Workload {
        let mut cluster = HEAD.to_owned();
        for number in 0..100 * zones {
            let digits = [("zone", number / 100), ("model", number / 10 % 10), ("os", number % 10)];
            let labels = digits.map(|(axis, digit)| format!("{axis}{digit}"));
            cluster += &nodes(&labels.join("-"), 10, &labels.each_ref().map(String::as_str), NODE);
        }
        let jobs = (0..count).map(|_| {
            let [zone, model, other] = [zones, 10, 10].map(|limit| self.rng.u32(..limit));
            let labels = match self.rng.u32(..5) {
                0 => "ALL".to_owned(),
                1 => format!("zone{zone}"),
                2 => format!("model{model} || model{other}"),
                3 => format!("zone{zone} && model{model}"),
                _ => format!("model{model} && !zone{zone}"),
            };
            Job { labels: Some(labels), ..Job::production(&mut self.rng, 320) }
        });
        let (jobs, slots) = (jobs.collect(), i64::from(zones) * 1000 * 32);
        Workload { cluster, jobs: self.spread(jobs, Size::slots(slots), 0.9, 7) }
    }

    /// A supercomputer of 128 processors: gangs whose widths are powers of two, with run times
    /// from a minute to days around a median of `minutes`.
    pub fn gangs(&mut self, count: usize, load: f64, minutes: f64) -> Workload {
        let jobs = (0..count).map(|_| {
            let width = 1 << self.rng.u32(..=7).min(self.rng.u32(..=7));
            let minutes = log_normal(&mut self.rng, minutes, 2.0).clamp(1, 3600);
            Job::new("all", vec![Stage::gang(width, minutes)])
        });
        let jobs = jobs.collect();
        let jobs = self.spread(jobs, Size::slots(128), load, 1);
        Workload { cluster: HEAD.to_owned() + &nodes("node", 128, &[], Size::slots(1)), jobs }
    }

    /// Single containers of many sizes, a third of them bound to GPU models, on unequal nodes.
    pub fn pods(&mut self, count: usize) -> Workload {
        let kinds: [(&[&str], i64, i64, i64, i64); 6] = [
            (&[], 4, 256, 32, 0),
            (&[], 4, 512, 96, 0),
            (&["t4"], 8, 512, 104, 2),
            (&["p100"], 4, 256, 64, 2),
            (&["v100"], 3, 768, 96, 8),
            (&["a10"], 11, 384, 96, 8),
        ];
        let (mut cluster, mut total) = (HEAD.to_owned(), Size::slots(0));
        for (index, (labels, count, gibibytes, vcores, gpu)) in kinds.into_iter().enumerate() {
            let memory = gibibytes << 10;
            cluster += &nodes(&format!("kind{index}"), count, labels, Size { memory, vcores, gpu });
            total.memory += count * memory;
            total.vcores += count * vcores;
            total.gpu += count * gpu;
        }
        let jobs = (0..count).map(|_| {
            let (gpu, labels) = match self.rng.u32(..100) {
                0..13 => (0, "ALL"),
                13..66 => (1, "ALL"),
                66..76 => (1, "t4"),
                76..84 => (1, "p100 || v100"),
                84..97 => (1, "a10 || v100 || t4"),
                _ => (self.rng.i64(1..=4) * 2, "a10 || v100"),
            };
            let vcores = self.rng.i64(2..=11) * gpu.max(1);
            let resources = Size { memory: vcores * self.rng.i64(4..=8) * 512, vcores, gpu };
            let minutes = log_normal(&mut self.rng, 12.0, 1.8).clamp(1, 720);
            let job = Job::new("all", vec![Stage { resources, ..Stage::gang(1, minutes) }]);
            Job { labels: Some(labels.to_owned()), ..job }
        });
        let jobs = jobs.collect();
        Workload { cluster, jobs: self.spread(jobs, total, 0.8, 1) }
    }

    /// Endless daily series, and then ten times as many one-offs that are spread over a year.
    pub fn recurring(&mut self, series: usize) -> Workload {
        let jobs = (0..11 * series).map(|index| {
            let (days, widest) = if index < series { (1, 600) } else { (365, 2400) };
            let job = Job::production(&mut self.rng, widest);
            let arrival = self.start + self.minutes_below(days * 1440);
            let window = self.window(&job).min(Duration::days(1)).max(job.span());
            let repeat = (index < series).then_some("FREQ=DAILY");
            Job { repeat, ..job }.within(arrival, window)
        });
        let jobs = jobs.collect();
        self.book_ahead(Workload {
            cluster: HEAD.to_owned() + &nodes("node", 400, &[], NODE),
            jobs,
        })
    }

    /// Has every job submitted a day before the start.
    pub fn book_ahead(&self, mut workload: Workload) -> Workload {
        workload
            .jobs
            .iter_mut()
            .for_each(|job| job.submitted = Some(self.start - Duration::days(1)));
        workload
    }

    /// Gives the jobs windows, evenly over as much time as brings a cluster of that size to `load`.
    fn spread(&mut self, jobs: Vec<Job>, cluster: Size, load: f64, lead_days: i64) -> Vec<Job> {
        let hours: f64 = jobs.iter().map(|job| job.work(cluster)).sum();
        let timed = jobs.into_iter().enumerate().map(|(index, job)| {
            let arrival = self.start + self.minutes_below((hours * 60.0 / load) as i64);
            let submitted = Some(arrival - self.minutes_below(lead_days * 1440));
            let (user, window) = (Some(format!("user{}", self.rng.u32(..50))), self.window(&job));
            Job { name: format!("job{index}"), user, submitted, ..job }.within(arrival, window)
        });
        let mut jobs: Vec<_> = timed.collect();
        jobs.sort_by_key(|job| job.submitted);
        jobs
    }

    /// From 1.5 to 8 times what the job needs.
    fn window(&mut self, job: &Job) -> Duration {
        let slack = 1.5 + 6.5 * self.rng.f64();
        Duration::minutes((job.span().as_hours() * 60.0 * slack).ceil() as i64)
    }

    fn minutes_below(&mut self, limit: i64) -> Duration {
        Duration::minutes(self.rng.i64(0..limit.max(1)))
    }
}
