// Types that the JSDoc in public/ refers to. Nothing here is served.

// The tracker and the busuanzi script

interface Answer {
  status?: string;
  views?: number | null;
  articles?: Answer[];
  error?: { message: string };
}

type BusuanziTotals = Record<"site_pv" | "site_uv" | "page_pv", number | null>;

interface Document {
  readonly prerendering?: boolean;
}

interface Window {
  hitmeterBusuanzi?: { calls: number; referrer: string };
  bszCaller: { fetch(url: string, callback: (totals: BusuanziTotals) => void): void };
  bszTag: { texts(totals: BusuanziTotals): void; shows(): void; hides(): void };
}

// The API's answers, as far as the dashboard reads them

type Metric = "pv" | "uv" | "ip";
type Figures = Record<Metric, number>;
type Point = Figures & { start: string };
type Outcomes = Record<string, number>;

interface Site {
  site: string;
  timezone: string;
  today: string;
  first_date: string | null;
  lifetime: { pv: number; uv: number };
  counters: Counter[];
  country_credit: { text: string; url: string } | null;
}

interface Counter {
  counter: string;
  labels: string[];
  keep: { step: string; days: number | null }[];
}

interface Realtime {
  pv: number;
  uv: number;
  points: { start: string; pv: number }[];
}

interface Curve {
  total: Figures;
  points: Point[];
}

interface TopList {
  rows: { value: string; pv: number; uv?: number; views?: number }[];
}

interface CounterRows {
  total: number;
  rows: { start: string; labels: Record<string, string>; count: number }[];
}

interface Intake {
  hits: Outcomes;
  views: Outcomes;
  counters: Record<string, Outcomes>;
}

interface Job {
  job: string;
  schedule: string;
  next_run: string | null;
}

interface Run {
  job: string;
  started_at: string;
  duration_ms: number;
  status: "ok" | "failed";
  remark: string | null;
}

// The dashboard

type Child = Node | string | null | undefined | false;
type Query = Record<string, string | number | undefined>;

/** Days in the site's zone, as YYYY-MM-DD, both included. */
interface Days {
  from: string;
  to: string;
}

/** Everything a panel needs to ask its question. */
interface View {
  site: Site;
  days: Days;
  realtime: Realtime;
  /** The server's current minute in the site's zone, whatever the browser's clock says. */
  now: string;
  admin: boolean;
}

interface Panel {
  element: HTMLElement;
  update(view: View): void;
}

/** The request behind a CSV button. */
interface Download {
  path: string;
  query: Query;
  name: string;
}

interface ChartPoint {
  label: string;
  value: number;
  /** The bucket has not ended. */
  open?: boolean;
  before?: { label: string; value: number };
}

interface ChartData {
  name: string;
  points: ChartPoint[];
  /** Positions on the axis; more than the points while the range reaches into the future. */
  ticks: string[];
  bars?: boolean;
  onPick?: (index: number) => void;
}
