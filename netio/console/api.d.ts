// What the operations of operations.go take and give. Times are epoch milliseconds.

interface Operations {
  "sign-in": [{ user: string; password: string }, string];
  session: [{}, Session];
  status: [{}, BrokerStatus[]];
  samples: [{}, Sample[]];
  refusals: [{}, Refusal[]];
  timers: [{}, HeldMessage[]];
  transactions: [{}, HeldMessage[]];
  failover: [{}, Failover];
  actors: [string, Actor[]];
  topics: [Wanted, Page<Topic>];
  topic: [string, TopicDetail];
  groups: [Wanted, Page<Group>];
  group: [string, GroupDetail];
  latest: [{ topic: string; tags?: string }, Message[]];
  find: [{ id?: string; key?: string; topic: string }, Message[]];
  message: [string, MessageHistory];
  "dead-letters": [SetAside, DeadLetters[]];
  "create-topic": [{ name: string; cluster: string; queues: number; attributes: Record<string, string> }, string[]];
  send: [{ topic: string; body: string; tag: string; keys: string[]; delayMillis: number }, { id: string; offsetId: string }];
  reset: [{ group: string; topic: string; time: number; dryRun: boolean }, Move[]];
  redrive: [SetAside & { rate: number }, DeadLetters[]];
  "stop-redrive": [SetAside, DeadLetters[]];
}

interface Session { user: string; broker: string; address: string; replicated: boolean }
interface Wanted { containing?: string; all?: boolean; skip?: number }
interface Page<Item> { items: Item[]; total: number }

interface BrokerStatus {
  cluster: string; name: string; id: number; address: string; problem?: string;
  figures: Figures | null; alerts: Alert[] | null;
}
interface Figures {
  master: boolean; started: number; inRate: number; outRate: number; logBytes: number; diskUsed: number;
  pendingTimers: number; undecidedTransactions: number;
}
interface Alert { name: string; subject: string; message: string; since: number }
interface Refusal { client: string; request: string; status: number; cause: string; count: number; first: number; last: number }
interface Sample {
  at: number; inPerSec: number; outPerSec: number; inBytesPerSec: number; outBytesPerSec: number;
  latencyP50Ms: number; latencyP99Ms: number; lag: number; lagAgeMs: number;
}
interface Failover { leader: string; peers: string[] | null; problem?: string; groups: ReplicaGroup[] | null }
interface ReplicaGroup { name: string; master: string; epoch: number; minInSync: number; writable: boolean; problem?: string; replicas: Replica[] | null }
interface Replica { node: string; role: string; inSync: boolean; end: number; lag: number; problem?: string }
interface Actor {
  name: string; parent?: string; supervisor?: boolean; state: string; mailbox: number; restarts: number;
  lastFailure?: string; failedAt?: number;
}

interface Topic {
  name: string; brokers: string[]; queueCount: number; permission: string; attributes: Record<string, string>;
  contents: { messages: number; lastStored: number; inRate: number } | null;
}
interface TopicDetail extends Topic {
  queues: { broker: string; id: number; minOffset: number; maxOffset: number; lastStored: number }[];
  groups: { name: string; lag: number | null }[];
}

interface Group { name: string; activity: Activity | null }
interface Activity {
  memberCount: number; broadcast: boolean; topics: string[]; lag: number; lagMillis: number; outRate: number; deadLetters: number;
  mismatch?: { topic: string; clients: [string, string]; expressions: [string, string] };
}
interface GroupDetail extends Group {
  activity: Activity; brokers: string[]; maxRetries: number;
  members: { clientId: string; address: string; language: string }[];
  subscriptions: { topic: string; type: string; expression: string }[];
  queues: { topic: string; broker: string; queue: number; offset: number; maxOffset: number; lag: number; inFlight: number }[];
}
interface Move { topic: string; broker: string; queue: number; from: number; to: number }

interface Message {
  id: string; offsetId: string; topic: string; broker: string; queue: number; offset: number; tag: string; keys: string[];
  born: number; bornHost: string; stored: number; retries: number; properties: Record<string, string>; size: number;
  body?: string; bodyBase64?: string; truncated?: boolean; problem?: string;
}
interface MessageHistory extends Message {
  held: boolean;
  groups: { group: string; state: string; retries?: number }[];
  trace: { time: number; what: string; group: string; client: string; failed: boolean; millis: number }[];
}
interface HeldMessage { id: string; offsetId: string; topic: string; time: number; producerGroup?: string; checks?: number }

interface SetAside { group?: string; transactions?: boolean }
interface DeadLetters {
  broker: string; group: string; waiting: number;
  redrive: { sent: number; left: number; rate: number; problem?: string };
  messages?: DeadLetter[];
}
interface DeadLetter {
  id: string; uniqueKey: string; topic: string; producerGroup?: string; tag?: string; keys?: string;
  attempts: number; setAside: number; bodySize: number;
}

// What the pages share.

type Child = Node | string | number | null | undefined | false | Child[];

/** What a page is opened with. The signal ends its polling. */
interface Visit { name: string; query: URLSearchParams; signal: AbortSignal; session: Session }

interface Column<Row> { title: string; cell: (row: Row) => Child; kind?: "number" | "wide" | "clip" }
