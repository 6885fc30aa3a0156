//! The largest inputs that a plan takes. Each is far above real use, and refused quickly.

/// Nodes in a cluster.
pub const NODES: usize = 250_000;
/// Labels on one node.
pub const LABELS_PER_NODE: usize = 256;
/// Kinds of resource in a cluster.
pub const RESOURCE_KINDS: usize = 32;
/// The amount of one resource: in a container, on a node, and summed over the cluster.
pub const AMOUNT: i64 = 100_000_000_000_000;
/// Queues in a cluster.
pub const QUEUES: usize = 1_000;
/// Partitions times queues. Each pair has an account.
pub const SHARES: usize = 2_000_000;
/// Label expressions in one of a queue's tables of percentages.
pub const QUEUE_KEYS: usize = 256;
/// The `user_window` of a queue.
pub const USER_WINDOW: crate::Duration = crate::Duration::days(366);
/// Stages in a reservation.
pub const STAGES: usize = 10_000;
/// Containers in a stage.
pub const CONTAINERS: u32 = 1_000_000_000;
/// Blocks in the placement of one occurrence.
pub const BLOCKS: usize = 1_000_000;
/// Bytes in the name of a reservation, stage, user, queue, node, label or resource.
pub const NAME_BYTES: usize = 255;
/// Bytes in a recurrence rule.
pub const RULE_BYTES: usize = 4_096;
/// A rule's COUNT. A longer series can give UNTIL, or have no end.
pub const RULE_COUNT: i32 = 100_000;
/// A rule's INTERVAL.
pub const RULE_INTERVAL: i32 = 100_000;
/// Skipped occurrences of a series.
pub const SKIPS: usize = 10_000;
/// Bytes in a label expression.
pub const EXPRESSION_BYTES: usize = 16_384;
/// Nested parentheses and negations in a label expression.
pub const EXPRESSION_DEPTH: usize = 64;
