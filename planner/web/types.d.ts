// The shapes that the page's modules share. Times are epoch milliseconds unless they are strings.

type Span = { start: number; end: number };
type Amounts = Record<string, number>;
type Child = Node | string | number | false | null | undefined;

/** What is being looked at. All of it is kept in the URL. */
interface State {
  view: string;
  plan: string;
  labels: string;
  resource: string;
  by: string;
  zone: string;
  find: string;
  user: string;
  queue: string;
  status: string;
  /** The name that refusals are looked up by. */
  name: string;
  /** A reservation's id, `book`, or nothing. */
  panel: string;
  from: number;
  until: number;
  page: number;
}

/** Where the views get their data: a server, or the file that the page is in. */
interface Source {
  overview: Overview;
  now(): number;
  timeline(query: TimelineQuery): Promise<Timeline>;
  gantt(query: GanttQuery): Promise<Gantt>;
  reservation(id: number): Promise<{ reservation: Reservation; history: Happening[] }>;
  refusals(name: string, cursor: string): Promise<{ items: Reservation[]; next: string | null }>;
  shortfalls(): Promise<Shortfall[]>;
  /** Only a server can be changed. */
  desk?: Desk;
  /** Only a report has these. */
  cover?: Cover;
}

interface Desk {
  you: { user: string; role: string };
  /** Where they may book. */
  queues: string[];
  book(request: object, isDryRun: boolean): Promise<Reservation>;
  cancel(id: number): Promise<void>;
  /** Calls back when the plan may have changed, or the server has gone or come back. */
  watch(changed: (isOnline: boolean) => void): void;
}

type Overview = { timezone: string | null; resources: string[]; labels: string[] };
type Cover = { plans: string[]; sheets: Sheet[] };
type Sheet = { title: string; columns: string[]; rows: string[][]; notes: string[] };

type Scope = { labels: string; resource: string; from: number; until: number; points: number };
type TimelineQuery = Scope & { by: string };
type GanttQuery = Scope &
  Pick<State, "find" | "user" | "queue" | "status"> & { offset: number; limit: number };

type Room = Span & { capacity: Amounts; booked: Amounts; free: Amounts };
type Holder = { name: string; hours: number; amounts: number[] };
interface Timeline {
  labels: string;
  items: Room[];
  stack: {
    resource: string;
    installed: number;
    capacity_hours: number;
    booked_hours: number;
    holders: Holder[];
  };
}

type Bar = Span & { stage: number; name: string | null };
interface Row {
  id: number;
  name: string;
  user: string;
  queue: string;
  status: string;
  repeats: boolean;
  hours: number;
  windows: Span[];
  lost: Span[];
  bars: Bar[];
}
type Gantt = { total: number; extent: Span | null; items: Row[] };
type Shortfall = { labels: string; causes: Amounts; hours: Amounts };

interface Stage {
  name?: string;
  after?: string[];
  containers: number;
  gang?: number;
  duration: string;
  resources: Record<string, string | number>;
  labels?: string;
  same_partition?: boolean;
}
interface Definition {
  name: string;
  labels?: string;
  arrival?: string;
  deadline: string;
  interpreter?: string;
  movable?: boolean;
  priority?: number;
  repeat?: string;
  skip?: string[];
  ends_before?: string;
  stages: Stage[];
}
type Block = { stage: number; partition: string[]; start: string; end: string; containers: number };

/** As the HTTP API has it. */
interface Reservation {
  id: number | null;
  name: string;
  user: string;
  queue: string;
  status: string;
  at_risk?: boolean;
  submitted: string;
  request: Definition;
  allocation?: Block[];
  cause?: string;
  reason?: string;
  offers?: Partial<Definition>[];
  lost?: { arrival: string; reason: string | null }[];
}
interface Happening {
  at: string;
  kind: string;
  from?: string;
  start?: string;
  room_for?: { name: string };
  reason?: string;
  by?: string;
}

/** A report's plan, as src/page/contents.rs writes it. Amounts follow `resources`. */
interface StoredPlan extends Overview {
  now: number;
  pools: {
    labels: string[];
    nodes: number;
    size: number[];
    away: [start: number, end: number, nodes: number][];
  }[];
  reservations: StoredReservation[];
  refusals: [id: number, name: string][];
  shortfalls: Shortfall[];
}
interface StoredReservation extends Pick<Row, "id" | "name" | "user" | "queue" | "repeats"> {
  stages: [name: string | null, labels: string, size: number[]][];
  bookings: [arrival: number, deadline: number, isLost: boolean, blocks: StoredBlock[]][];
}
type StoredBlock = [stage: number, pool: number, start: number, end: number, containers: number];
type StoredMove = { at: string; from: string; to: string; room_for: string | null };

/** A part of the page that can be brought up to date. */
type View = { element: HTMLElement; refresh(): void };

/** What a panel asks of the rest of the page. */
interface Stagehand {
  /** Draws a reservation, or a dry run, on the timeline. */
  mark(reservation: Reservation | null): void;
  /** Says that the plan was changed from here. */
  changed(): void;
}
