const isFull = !['', '0'].includes(process.env.TOKENDUCT_TEST_FULL ?? '')

/** A count of repetitions: `quick` keeps `npm test` short, and `full` is for TOKENDUCT_TEST_FULL=1, which CI sets. */
export const effort = (quick, full) => (isFull ? full : quick)

/** The first `count` variants of a test, or in a full run all of them. */
export const some = (count, variants) => effort(variants.slice(0, count), variants)
