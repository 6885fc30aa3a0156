//! Derived dimensions, which keep totals from promising what no set of nodes can hold.
//!
//! These are the dual feasible functions of Fekete and Schepers. For any `k`, containers that
//! share a node weigh at most one node in total, so a pool's weight may not pass its node count.
//! The test never turns away containers that can be packed.

use crate::series::Weight;

/// Every size is tested for each `k` up to this.
const COMMON_K: i64 = 3;
/// A size of which a node holds no more than this is also tested for that very count, which makes
/// the test exact for containers of one size.
const LARGEST_K: i64 = 32;

/// One derived dimension of one resource, in units of which a node has `k * (k + 1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Packing {
    pub resource: usize,
    /// How much of it a node has.
    node: i64,
    k: i64,
}

impl Packing {
    pub fn per_node(self) -> i64 {
        self.k * (self.k + 1)
    }

    /// The weight of a container that takes `amount` of the resource.
    #[inline]
    pub fn weigh(self, amount: i64) -> i64 {
        let (scaled, node) = ((self.k + 1) * amount, self.node);
        match scaled {
            _ if scaled < node => 0,
            _ if scaled % node == 0 => scaled / node * self.k,
            _ => scaled / node * (self.k + 1),
        }
    }

    /// The dimensions on which `size` weighs more than its plain share of a `node`. Until some
    /// container does, a dimension says nothing that the totals do not, and need not be kept.
    pub fn needed_by(size: &[Weight], node: &[i64]) -> Vec<Self> {
        let held = |weight: &Weight| node[weight.column] / weight.amount;
        let per_node = size.iter().map(held).min().unwrap_or(0);
        let mut needed = Vec::new();
        for weight in size.iter().filter(|_| per_node > 0) {
            let own = (held(weight) == per_node && per_node <= LARGEST_K).then_some(per_node);
            for k in (1..=COMMON_K).chain(own) {
                let packing = Self { resource: weight.column, node: node[weight.column], k };
                if packing.weigh(weight.amount) * packing.node > weight.amount * packing.per_node()
                {
                    needed.push(packing);
                }
            }
        }
        needed
    }
}
