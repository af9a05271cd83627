import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.js'],
    testTimeout: 60_000,
    // A first run downloads models in its hooks.
    hookTimeout: 600_000,
    // The built package starts worker threads from its own files, so Node must load it untransformed.
    server: { deps: { external: [/\/dist\//] } },
  },
})
