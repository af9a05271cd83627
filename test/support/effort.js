const isFull = !['', '0'].includes(process.env.TOKENDUCT_TEST_FULL ?? '')

/** A count of repetitions: `quick` keeps `npm test` short, and `full` is for TOKENDUCT_TEST_FULL=1, which CI sets. */
export const effort = (quick, full) => (isFull ? full : quick)
