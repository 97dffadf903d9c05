# Builds what a release is made of, as artifacts of the run. It publishes nothing.
name: Release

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
  vsix:
    strategy:
      fail-fast: false
      matrix:
        # PyInstaller cannot cross-compile. A Linux build needs its runner's glibc or a later one.
        include:
          - { target: linux-x64, runner: ubuntu-22.04 }
          - { target: linux-arm64, runner: ubuntu-22.04-arm }
          - { target: darwin-x64, runner: macos-15-intel }
          - { target: darwin-arm64, runner: macos-15 }
          - { target: win32-x64, runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: scripts/build
      - name: Run the frozen sidecar
        env:
          CHATLEDGER_DB: ${{ runner.temp }}/ledger.db
        run: |
          extension/bin/chatledger/chatledger import examples/chats
          extension/bin/chatledger/chatledger search backoff --json | grep conversationId
          extension/bin/chatledger/chatledger verify
      - name: Check the VSIX's target, and name it
        run: |
          python -m zipfile --extract dist/chatledger.vsix build/vsix
          grep -F "TargetPlatform=\"$TARGET\"" build/vsix/extension.vsixmanifest
          mv dist/chatledger.vsix "dist/chatledger-$TARGET.vsix"
      - uses: actions/upload-artifact@v4
        with:
          name: chatledger-${{ matrix.target }}
          path: dist/*.vsix
          if-no-files-found: error

  python:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - run: |
          source scripts/setup.sh
          need_python
          .venv/bin/hatchling build
      - uses: actions/upload-artifact@v4
        with:
          name: chatledger-python
          path: dist/*
          if-no-files-found: error
