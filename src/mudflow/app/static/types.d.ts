// What the server sends and takes. app/desk.py and app/entries.py are the other side.

/** A population, from the top of the tree. The empty path is all events. */
type Path = string[];
/** From 0 to 1 across and up a plot. */
type Place = [number, number];
type Ends = (number | null)[];
type Rectangle = { type: "rectangle"; low: Ends; high: Ends };
type Polygon = { type: "polygon"; vertices: Place[] };
type Ellipse = { type: "ellipsoid"; mean: Place; covariance: [Place, Place]; distance_square: number };
type Shape = Rectangle | Polygon | Ellipse;
type Shapes = [Path, Shape][];
type Children = import("preact").ComponentChildren;

type Approval = { reviewer: string; time: string; stale?: boolean };

/** `counts`, `doubts` and `sources` follow the populations of the overview with the same `scheme`. */
type Entry = {
  name: string;
  label: string;
  scheme?: string;
  revision: string;
  verdict: "pass" | "review" | "failed" | "waiting" | "drawn";
  reason?: string;
  edits: number;
  approval: Approval | null;
  info: Record<string, string>;
  events: number;
  counts: (number | null)[];
  doubts: (number | null)[];
  sources: (string | null)[];
};

type Population = { path: Path; colour: string; training: [number, number] | null };

type Overview = {
  kind: "cohort" | "draft";
  scheme: string;
  finished: boolean;
  lacks_tables?: boolean;
  samples: Entry[];
  withdrawn: string[];
  populations: Population[];
  training_samples: number;
  fewest: number;
  doubtful: number;
};

type EditLine = { text: string; reviewer: string; time: string };
type Measure = { name: string; value: string; range: string; status: string; detail: string };
type Cloud = { events: number; percent_of_b_cells: number; light_chain: string; phenotype: string; flagged: boolean };

type Details = {
  revision: string;
  file: string;
  reasons: { kind: string; text: string }[];
  notes: string[];
  statistics: ({ path: Path } & Record<string, number | null>)[];
  edits: EditLine[];
  undone: EditLine[];
  assay: { name: string; statements: string[]; measures: Measure[]; clouds: Cloud[] } | null;
};

type PlotRequest = {
  folder: string;
  sample: string;
  revision: string;
  population?: Path;
  parent?: Path;
  axes?: string[];
};

/** A tick is its place, whether it is a major one, its label, and the label's exponent. */
type PlotAxis = { title: string; ticks: [number, boolean, string, string][] };
type PlotGate = { path: Path; shape: Shape; ghost: Shape | null; inside: boolean; edited: boolean; count: number };

type EditablePlot = {
  parent: Path;
  axes: (PlotAxis & { key: string })[];
  choices: [string, string][];
  events: number;
  png: string | null;
  histogram: number[] | null;
  gates: PlotGate[];
  twin: ReportPlot | null;
};

type ReportPlot = {
  key: string;
  kind: string;
  title: string;
  x: PlotAxis;
  y: PlotAxis;
  events: number;
  png: string;
  rate: Place[];
  populations: { path: Path; colour: string; count: number; percent: number | null; outline: Place[] }[];
};

type Drawing = { plot: PlotRequest; shapes: Shapes };
type Proposal = { revision: string; shapes: Shapes; counts: (number | null)[] };

type TreeChange =
  | { type: "add"; drawing: Drawing }
  | { type: "rename"; population: Path; name: string }
  | { type: "delete"; population: Path };

type Task = { kind: string; output?: string; results?: string; assay?: string; [option: string]: unknown };

type Job = {
  id: string;
  task: Task;
  state: "running" | "done" | "failed" | "cancelled";
  step: string;
  done: number;
  total: number;
  compiling: boolean;
  notes: string[];
  failures: string[];
  error: string;
};

type Listed = { path: string; time: number };
type ListedResults = Listed & { command: string; samples: number; report: boolean };

type Catalogue = {
  root: string;
  complete: boolean;
  workspaces: Listed[];
  gate_files: Listed[];
  drafts: Listed[];
  models: Listed[];
  results: ListedResults[];
  folders: { path: string; files: number; gated: boolean }[];
};

/** The page's address: its screen, and where the user is on it. */
type Address = Record<string, string | undefined> & { screen: string };
