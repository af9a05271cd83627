import { type Attention, type Linear, Operators } from './operators.js'
import { BLOCK_COLUMNS, type Matrix } from './weights.js'

/** The place of `attention_metadata` among the inputs of PagedAttention. */
const METADATA_INPUT = 16

/** ONNX Runtime's own operators that both the WebGPU and the CUDA provider have. */
export class GpuOperators extends Operators {
  attend({ inputs, outputs, attributes, longest }: Attention): void {
    const padded = Array.from({ length: METADATA_INPUT }, (_, index) => inputs[index] ?? '')
    this.graph.node('com.microsoft.PagedAttention', [...padded, longest], outputs, attributes)
  }

  override lookUp(indices: string, matrix: Matrix): string {
    if (matrix.format !== 'blocks') return super.lookUp(indices, matrix)
    const { graph } = this
    const { values, scales, columns, bits } = matrix
    const blockScales = graph.apply('Unsqueeze', [scales, graph.integers([2])])
    const blocks = graph.apply('com.microsoft.GatherBlockQuantized', [values, indices, blockScales], {
      bits,
      block_size: BLOCK_COLUMNS,
      gather_axis: 0,
      quantize_axis: 2,
    })
    const padded = graph.apply('Flatten', [blocks])
    if (columns % BLOCK_COLUMNS === 0) return padded
    return graph.apply('Slice', [padded, graph.integers([0]), graph.integers([columns]), graph.integers([1])])
  }

  protected override multiply(input: string, linear: Linear): string {
    const { matrix, bias } = linear
    if (matrix.format !== 'blocks') return super.multiply(input, linear)
    const product = this.graph.apply('com.microsoft.MatMulNBits', [input, matrix.values, matrix.scales], {
      K: matrix.columns,
      N: matrix.rows,
      bits: matrix.bits,
      block_size: BLOCK_COLUMNS,
    })
    // The CUDA kernel refuses a bias of its own.
    return bias === undefined ? product : this.graph.apply('Add', [product, bias])
  }
}
