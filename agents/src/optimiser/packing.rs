//! A batch, and the places that its jobs have for the moment.

use resplan_store::{Change, Draft, Edit, InMemoryPlan, Interval, Time, View};

use super::prices::Prices;
use crate::dice::Dice;
use crate::job::{Blocks, Job};
use crate::placer::{self, Style};
use crate::{Ask, Worth};

pub(super) struct Item {
    pub job: Job,
    /// In cluster-hours.
    pub work: f64,
    /// The place of its priority among those of the batch, the highest first.
    pub rank: usize,
    pub blocks: Option<Blocks>,
}

pub(super) struct Packing<'a> {
    /// The jobs that would fit if they were the only ones in the batch.
    pub items: Vec<Item>,
    /// How many priorities they have.
    pub priorities: usize,
    pub mean_work: f64,
    prices: Prices,
    /// The room that the rest of the plan leaves the batch.
    pub empty: Draft<'a>,
    /// The room that is left beside the items.
    pub draft: Draft<'a>,
}

/// How a new packing is weighed against the present one, beyond by its work.
#[derive(Clone, Copy, Default)]
pub(super) struct Leeway {
    /// The work that may be lost.
    pub loss: f64,
    /// A job of this much work counts for half of it, and smaller ones for less.
    pub small: f64,
    /// The part of its work that a job forfeits by running at the busiest times.
    pub thrift: f64,
}

/// The blocks of every item.
pub(super) struct Places {
    blocks: Vec<Option<Blocks>>,
    pub score: Worth,
}

impl<'a> Packing<'a> {
    pub fn new(plan: &'a InMemoryPlan, batch: &[Ask], now: Time) -> Self {
        let (draft, mut empty) = (Draft::new(plan, View::REAL), Draft::new(plan, View::REAL));
        let blocks_of =
            |ask: &Ask| plan.booking(ask.id).map(|booking| Blocks::from_slice(booking.blocks()));
        let mut priorities: Vec<_> =
            batch.iter().map(|ask| std::cmp::Reverse(ask.request.priority)).collect();
        priorities.sort_unstable();
        priorities.dedup();
        let mut items = Vec::new();
        for ask in batch {
            let (work, blocks) = (plan.layout().work(&ask.request), blocks_of(ask));
            let rank = priorities.partition_point(|higher| higher.0 > ask.request.priority);
            empty.release(&ask.request, blocks.as_deref().unwrap_or_default());
            items.push(Item { job: Job::new(plan, ask.clone(), now), work, rank, blocks });
        }
        items.retain(|item| {
            item.blocks.is_some() || placer::find(&mut empty, &item.job, Style::Earliest).is_some()
        });
        let mean_work = items.iter().map(|item| item.work).sum::<f64>() / items.len().max(1) as f64;
        Self {
            prices: Prices::new(&items),
            items,
            mean_work,
            priorities: priorities.len(),
            empty,
            draft,
        }
    }

    pub fn score(&self) -> Worth {
        self.score_of(0..self.items.len(), Leeway::default())
    }

    fn score_of(&self, items: impl IntoIterator<Item = usize>, leeway: Leeway) -> Worth {
        let items = items.into_iter().map(|index| &self.items[index]);
        let worth = |item: &Item| {
            let forfeit =
                if leeway.thrift > 0.0 { leeway.thrift * self.prices.mean(item) } else { 0.0 };
            let work = item.work * (item.work / (item.work + leeway.small)) * (1.0 - forfeit);
            (item.job.request().priority, work)
        };
        items.filter(|item| item.blocks.is_some()).map(worth).collect()
    }

    pub fn accepted(&self) -> f64 {
        self.score().total()
    }

    pub fn places(&self) -> Places {
        Places {
            blocks: self.items.iter().map(|item| item.blocks.clone()).collect(),
            score: self.score(),
        }
    }

    /// Lets `refill` give `chosen`, which are taken out first, new places, and keeps those only if
    /// they are no worse than `leeway` allows.
    pub fn rework(&mut self, chosen: &[usize], leeway: Leeway, refill: impl FnOnce(&mut Self)) {
        let score = self.score_of(chosen.iter().copied(), leeway);
        let before: Vec<_> = chosen.iter().map(|&index| self.items[index].blocks.take()).collect();
        for (&index, blocks) in chosen.iter().zip(&before) {
            self.draft
                .release(self.items[index].job.request(), blocks.as_deref().unwrap_or_default());
        }
        refill(self);
        if score.lead_over(&self.score_of(chosen.iter().copied(), leeway)) > leeway.loss {
            for (&index, blocks) in chosen.iter().zip(before) {
                let Item { job, blocks: tried, .. } = &mut self.items[index];
                self.draft.release(job.request(), tried.as_deref().unwrap_or_default());
                self.draft.hold(job.request(), blocks.as_deref().unwrap_or_default());
                *tried = blocks;
            }
        }
    }

    /// Up to `running` items that run around a random instant, and `waiting` ones without a place
    /// that could.
    pub fn neighbours(&self, running: usize, waiting: usize, dice: &mut Dice) -> Vec<usize> {
        let Some(Item { job, .. }) = self.items.get(dice.below(self.items.len())) else {
            return Vec::new();
        };
        let at = job.open.start + dice.part_of(job.open.length());
        let near = Interval::at(at).hull(Interval::lasting(at, dice.part_of(job.shortest())));
        let (mut placed, mut unplaced) = (Vec::new(), Vec::new());
        for (index, item) in
            self.items.iter().enumerate().filter(|(_, item)| item.job.open.overlaps(near))
        {
            match &item.blocks {
                Some(blocks) if blocks.iter().any(|block| block.span.overlaps(near)) => {
                    placed.push(index)
                }
                Some(_) => {}
                None => unplaced.push(index),
            }
        }
        dice.keep(&mut placed, running);
        dice.keep(&mut unplaced, waiting);
        [placed, unplaced].concat()
    }

    /// The edits that take the plan to `places`.
    pub fn change_to(&self, places: &Places) -> Change {
        let edit = |(item, blocks): (&Item, &Option<Blocks>)| {
            let (old, new) = (
                self.draft.plan().booking(item.job.ask.id),
                blocks.as_ref().map(|blocks| item.job.booking(blocks)),
            );
            (old != new.as_ref()).then(|| new.map_or(Edit::Unbook(item.job.ask.id), Edit::Book))
        };
        self.items.iter().zip(&places.blocks).filter_map(edit).collect()
    }
}
