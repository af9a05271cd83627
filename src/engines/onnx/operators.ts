import type { Attributes, OnnxGraph } from './onnx-graph.js'
import type { Matrix, Weights } from './weights.js'

/** x × matrixᵀ + bias */
export interface Linear {
  matrix: Matrix
  bias?: string | undefined
}

export interface RmsNorm {
  scale: string
  epsilon: number
}

/** linear(x) * SiLU(gate(x)) + residual, where x is the normalised input. */
export interface Projection extends Linear {
  norm?: RmsNorm | undefined
  gate?: Linear | undefined
  residual?: string | undefined
}

export interface Attention {
  /** Those of `com.microsoft.PagedAttention`, up to the optional cos and sin tables. */
  inputs: string[]
  outputs: string[]
  attributes: Attributes
  /** The most new tokens of any sequence, and the most tokens in all. */
  longest: string
}

/** The steps of a model that a device may have its own operators for, as the ones that every device has. */
export abstract class Operators {
  constructor(
    readonly graph: OnnxGraph,
    readonly weights: Weights,
  ) {}

  abstract attend(attention: Attention): void

  normalize(input: string, { scale, epsilon }: RmsNorm): string {
    return this.graph.apply('SimplifiedLayerNormalization', [input, scale], { axis: -1, epsilon: { float: epsilon } })
  }

  project(input: string, { norm, gate, residual, ...linear }: Projection): string {
    const { graph } = this
    const normalized = norm === undefined ? input : this.normalize(input, norm)
    let output = this.multiply(normalized, linear)
    if (gate !== undefined) {
      // x * sigmoid(alpha * x), which is SiLU when alpha is 1.
      const opened = graph.apply('com.microsoft.QuickGelu', [this.multiply(normalized, gate)], { alpha: { float: 1 } })
      output = graph.apply('Mul', [opened, output])
    }
    return residual === undefined ? output : graph.apply('Add', [residual, output])
  }

  /** The matrix's rows at `indices`. */
  lookUp(indices: string, matrix: Matrix): string {
    return this.graph.apply('Gather', [matrix.values, indices])
  }

  protected multiply(input: string, { matrix, bias }: Linear): string {
    return this.graph.apply('Gemm', [input, matrix.values, ...(bias === undefined ? [] : [bias])], { transB: 1 })
  }
}
