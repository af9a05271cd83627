# Builds the addon on each platform, and gathers the builds into one tarball. It publishes nothing.
name: package

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  addon:
    name: addon for ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # These images have a new GCC over glibc 2.28, which is the oldest that Node itself runs on.
          - { target: linux-x64, runner: ubuntu-24.04, image: quay.io/pypa/manylinux_2_28_x86_64 }
          - { target: linux-arm64, runner: ubuntu-24.04-arm, image: quay.io/pypa/manylinux_2_28_aarch64 }
          - { target: darwin-arm64, runner: macos-15 }
          - { target: darwin-x64, runner: macos-15-intel }
          - { target: win32-x64, runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - name: Give node-gyp a Python that is new enough
        if: matrix.image
        run: echo NODE_GYP_FORCE_PYTHON=/opt/python/cp312-cp312/bin/python >> "$GITHUB_ENV"
      - run: npm ci --ignore-scripts
      - run: node native/prebuild.mjs
      - name: Check that it loads
        run: node -e "require('./prebuilds/${{ matrix.target }}/tokenduct.node')"
      - uses: actions/upload-artifact@v6
        with:
          name: addon-${{ matrix.target }}
          path: prebuilds/
          if-no-files-found: error

  tarball:
    needs: addon
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      # An addon compiled here would need this runner's newer glibc, and would take the gathered one's place.
      - run: npm ci --ignore-scripts
      - uses: actions/download-artifact@v7
        with:
          pattern: addon-*
          path: prebuilds
          merge-multiple: true
      - run: npm pack
      - name: Check that every addon is in it
        run: |
          for target in linux-x64 linux-arm64 darwin-arm64 darwin-x64 win32-x64; do
            tar -tzf tokenduct-*.tgz "package/prebuilds/$target/tokenduct.node"
          done
      - uses: actions/upload-artifact@v6
        with:
          name: tarball
          path: tokenduct-*.tgz
          if-no-files-found: error
