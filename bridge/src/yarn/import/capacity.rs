//! YARN's three ways to write a capacity, as fractions of a partition.

use resplan_store::Invalid;

use super::file::{File, fault};
use crate::yarn::key_in;

const FORMS: &str = "a percentage, a weight such as `3w`, or amounts such as `[memory=8Gi]`";

#[derive(Clone, Copy, Debug)]
enum Capacity {
    Percent(f64),
    Weight(f64),
    /// In MiB. The other resources are taken to be in proportion.
    Memory(f64),
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

fn relative(text: &str) -> Option<Capacity> {
    match text.strip_suffix('w') {
        Some(weight) => number(weight).map(Capacity::Weight),
        None if text.parse() == Ok(-1.0) => Some(Capacity::Percent(100.0)),
        None => number(text).filter(|percent| *percent <= 100.0).map(Capacity::Percent),
    }
}

fn parse(text: &str) -> Option<Capacity> {
    let Some(amounts) = text.strip_prefix('[') else { return relative(text) };
    let mut amounts = amounts.strip_suffix(']')?.split(',').filter_map(|it| it.split_once('='));
    let memory = amounts.find(|(name, _)| matches!(name.trim(), "memory" | "memory-mb"))?.1.trim();
    if memory.ends_with(['%', 'w']) {
        return relative(memory.trim_end_matches('%'));
    }
    let digits = memory.trim_end_matches(char::is_alphabetic);
    let bytes = match &memory[digits.len()..] {
        "" => 1024_f64.powi(2),
        unit => {
            let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |it| (it, 1024.0));
            let mut prefixes = ["k", "m", "g", "t", "p"].iter().zip(1..);
            base.powi(prefixes.find(|(known, _)| prefix.eq_ignore_ascii_case(known))?.1)
        }
    };
    Some(Capacity::Memory(number(digits)? * bytes / 1024_f64.powi(2)))
}

/// What a queue has of one partition.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub guarantee: f64,
    pub ceiling: f64,
    /// The memory of the whole partition, where absolute capacities give it away.
    whole: Option<f64>,
}

impl Slice {
    pub const ROOT: Self = Self { guarantee: 1.0, ceiling: 1.0, whole: None };

    /// Shares it out among the `children` of its queue, and adds to `notes` what had to be assumed.
    pub fn divide(
        self,
        file: &File,
        label: &str,
        children: &[&str],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Self>, Invalid> {
        let (key, most_key) = (key_in(label, "capacity"), key_in(label, "maximum-capacity"));
        let read = |key: &str| {
            let each = children.iter().map(|path| file.read(path, key, FORMS, parse));
            each.collect::<Result<Vec<_>, _>>()
        };
        let (capacities, ceilings) = (read(&key)?, read(&most_key)?);
        let (mut percents, mut weights, mut memory) = (0.0, 0.0, 0.0);
        for capacity in capacities.iter().flatten() {
            match capacity {
                Capacity::Percent(percent) => percents += percent,
                Capacity::Weight(weight) => weights += weight,
                Capacity::Memory(amount) => memory += amount,
            }
        }
        if percents > 100.05 {
            let problem = format!("with its siblings it totals {percents}%, which is over 100");
            return Err(fault(children.last().unwrap_or(&""), &key, problem));
        }
        let fills_parent = memory > 0.0 && percents + weights == 0.0 && self.guarantee > 0.0;
        let whole = self.whole.or_else(|| {
            fills_parent.then(|| {
                notes.push(format!(
                    "{key} is absolute for {}: taken by memory alone, as if together they filled their parent. Lower the shares if they do not",
                    children.join(", ")
                ));
                memory / self.guarantee
            })
        });
        // Amounts are served first, percentages are of what is left, and weights take the rest.
        let whole = whole.map(|whole| whole.max(memory / self.guarantee.max(f64::EPSILON)));
        let left = (self.guarantee - whole.map_or(0.0, |whole| memory / whole)).max(0.0);
        let mut slices = Vec::new();
        for ((path, capacity), ceiling) in children.iter().zip(capacities).zip(ceilings) {
            let mut of_whole = |key: &str, amount: f64, otherwise| {
                if whole.is_none() && amount > 0.0 {
                    notes.push(format!("{path}.{key} is left out: it is absolute, and the file does not tell the size of the cluster"));
                }
                whole.map_or(otherwise, |whole| amount / whole)
            };
            let guarantee = match capacity {
                Some(Capacity::Percent(percent)) => left * percent / percents.max(100.0),
                Some(Capacity::Weight(weight)) if weight > 0.0 => {
                    left * (1.0 - percents / 100.0).max(0.0) * weight / weights
                }
                Some(Capacity::Memory(amount)) => of_whole(&key, amount, 0.0),
                Some(Capacity::Weight(_)) | None => 0.0,
            };
            let ceiling = match ceiling {
                Some(Capacity::Percent(percent)) => self.ceiling * percent / 100.0,
                Some(Capacity::Memory(amount)) => of_whole(&most_key, amount, self.ceiling),
                Some(Capacity::Weight(_)) | None => self.ceiling,
            };
            let ceiling = ceiling.min(self.ceiling);
            slices.push(Self { guarantee: guarantee.min(ceiling), ceiling, whole });
        }
        Ok(slices)
    }
}
