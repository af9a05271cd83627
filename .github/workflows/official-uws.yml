# Runs the tests on the official uWebSockets.js, in place of the older build that the npm registry has.
name: official-uws

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  UWS_VERSION: v20.69.0
  ONNXRUNTIME_NODE_INSTALL: skip

jobs:
  test:
    # The official builds need glibc 2.38.
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/tokenduct-test
          key: models-${{ hashFiles('test/support/models.js') }}
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends nginx-light
      - run: npm ci
      - name: Swap in the official build
        run: |
          rm -rf node_modules/uWebSockets.js
          git clone --depth 1 --branch "$UWS_VERSION" https://github.com/uNetworking/uWebSockets.js node_modules/uWebSockets.js
          # The tests leave out a transport that does not load, so this must fail first.
          node -e "require('uWebSockets.js').SSLApp.name"
      - name: Fetch the model, since tests skip what is out of reach
        run: |
          npm run build
          node --input-type=module -e "import { hubModel, SMOLLM2 } from './test/support/models.js'; await hubModel(SMOLLM2, { weights: true })"
      # Without CI, the tests that need programs from .ci/run are skipped.
      - run: env -u CI npm test
