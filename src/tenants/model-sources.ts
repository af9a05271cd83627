import type { ModelLease } from '../pipeline/caller.js'
import type { StageThreads } from '../pipeline/stage-threads.js'

export type SourceModel = Pick<ModelLease, 'model' | 'stages' | 'source'>

/** A source is unloaded, or its load given up, when its last hold is released. */
export interface SourceHold {
  /** Starts a load unless the source is loaded or loading. After a failure, the next call tries again. */
  load(): Promise<SourceModel>
  /** Only the first call counts. */
  release(): void
}

/** The models that a server may run. */
export interface ModelSources {
  readonly servedName: string
  /** Those that run beside the served model. */
  readonly loaded: readonly (SourceModel & { threads: StageThreads })[]
  /** Undefined for a source that is neither the served model nor allowed. Nothing is looked up to tell. */
  hold(source: string): SourceHold | undefined
  /** Undefined unless it is loaded. */
  peek(source: string): SourceModel['model'] | undefined
}
