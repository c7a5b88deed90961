// The data that data.rs makes, and what the typed scripts use of the others.

type Cell = number | string | null;
type Point = [iteration: number, value: number | null];
type Aim = "low" | "high";
type Child = Node | string | null | undefined | false;
type Usage = { podSeconds: number; gpuSeconds: number };
type Code = { name: string; image: string | null; digest: string | null };
type Parameter = { name: string; index: number };
type Goal = { metric: string; mode: string };

interface Trial {
  name: string;
  phase: string;
  message: string;
  iteration: number;
  started: number | null;
  seconds: number | null;
  attempts: number;
  clones: number;
  score: number | null;
  scoreIteration: number | null;
  checkpoint: string | null;
  others: (number | null)[];
  parameters: Cell[];
  encoded?: number[];
  latest: Cell[];
  curves: Point[][];
  finish: number;
  usage?: Usage;
  failure?: { group: string; text: string };
  code: number | null;
  rank: number | null;
  /** From 0 to 1. The lowest are drawn into a sample. */
  lot: number;
}

type Branch = { trial: Trial; lane: number; from: number; to: number; replaced: boolean };

interface Page {
  name: string;
  best: string | null;
  metrics: string[];
  codes: Code[];
  launch: Record<"image" | "command" | "setup" | "code" | "seed", string | null> & { revision: Code | null };
  insight: {
    importances: { parameter: string; share: number }[];
    trials: number;
    caveat: string | null;
    edges: { parameter: string; hint: string }[];
  } | null;
}

interface Update {
  version: number;
  unread: number;
  trouble: string | null;
  isStale: boolean;
  /** Only some of the trials have been read. */
  isPartial: boolean;
  isStore: boolean;
  ranks: number;
  page: Page;
}

type Summary = { name: string; phase?: string; message?: string; metric?: string; best?: number };
type Listing = { folder: string; count: number; files: { path: string; size: number }[] };
type TrialEvent = Record<"time" | "type" | "reason" | "kind" | "name" | "message", string> & { count: number };

/** Something that each trial has a value of. The key names it in the address, and `names` in the filter. */
type Quantity = { key: string; name: string; names: string[]; aim?: Aim; of: (trial: Trial) => Cell };
/** One condition of the filters. */
type Term = { text: string; test: (trial: Trial) => boolean; whyNone: () => string; remove?: () => void };
/** What was dragged on one axis: spans of numbers, and single values. */
type AxisRange = { key: string; spans: number[][]; values: Cell[] };
type TextPart = (typeof TEXT_PARTS)[number][0];
/** An empty text or list stands for the default. */
type View = Record<TextPart, string> & { compared: string[]; ranges: AxisRange[]; zoom: number[] };

type Mark = { trial: Trial };
type Area = { x: number; y: number; width: number; height: number };
interface Chart {
  convertFromPixel(finder: "grid", pixel: number[]): number[];
  getModel(): { getComponent(name: "grid"): { coordinateSystem: { getRect(): Area } } };
}
type LinkedChart = { container: HTMLElement; chart: Chart; draw(marks: Mark[], option: object): void };

// text.js
declare function $(selector: string): HTMLElement;
declare function element(tag: string, properties: object, ...children: Child[]): HTMLElement;
declare function isNumber(value: unknown): value is number;
declare function show(value: Cell, digits?: number): string;
declare function shorten(text: string, length: number): string;
declare function phaseBadge(phase: string): HTMLElement;
declare function compareValues(a: Cell, b: Cell): number;

// state.js
declare const page: Page;
declare const trials: Trial[];
declare const byName: Map<string, Trial>;
declare const objective: (Goal & { score: string; constraints?: string[] }) | null;
declare const others: Goal[];
declare const scored: number;
declare const parameters: Parameter[];
declare const varying: Parameter[];
declare const state: View & { selected: Trial };
declare const MARKS: (keyof View)[];
declare function watch(parts: (keyof View)[], listener: () => void): void;
declare function update(changes: Partial<View>): void;
declare function tellAll(): void;
declare function inDrawingOrder(some: Trial[]): Trial[];
declare function standsOut(trial: Trial): boolean;
declare function colourOf(trial: Trial): string;
declare function outcome(metric: number): Pick<Quantity, "name" | "of">;

// scale.js
declare function extent(numbers: number[]): number[];
declare function wantsLog(numbers: number[]): boolean;
declare function makeScale(
  values: Cell[],
  kind: { log?: boolean },
  absentLabel: string,
): { place(value: Cell): number; axis: object };

// chart.js
declare function linkedChart(container: HTMLElement, describe?: (mark: Mark) => string[][]): LinkedChart;
declare function axisNameStyle(): object;
declare function opacityFor(count: number): number;
declare function varyingPairs(values: Cell[]): string[][];

// family.js
declare const hasTree: boolean;
declare function branchesOf(trial: Trial): Branch[];
declare function ancestry(trial: Trial): Branch[];
declare function scheduleOf(trial: Trial): HTMLElement | null;

// main.js
declare function present(data: Page): void;
