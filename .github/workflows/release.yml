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
        # PyInstaller cannot cross-compile.
        include:
          - { target: linux-x64, runner: ubuntu-24.04 }
          - { target: linux-arm64, runner: ubuntu-24.04-arm }
          - { target: darwin-x64, runner: macos-15-intel }
          - { target: darwin-arm64, runner: macos-15 }
          - { target: win32-x64, runner: windows-2022 }
          # psycopg-binary and ahocorasick-rs have no wheels for Windows on Arm. So this VSIX holds
          # the x64 sidecar, which Windows 11 emulates. Node.js is native, and gives the target.
          - { target: win32-arm64, runner: windows-11-arm, python: x64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          architecture: ${{ matrix.python }}
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      # With it, scripts/build freezes conda-forge's Python, which needs no recent glibc.
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
        with:
          init-shell: none
      - run: scripts/build
      - name: Check that glibc 2.28 is enough
        if: runner.os == 'Linux'
        run: |
          source scripts/setup.sh
          need_python
          .venv/bin/pytest tests/install/test_linux_binaries.py
          docker run --rm --volume "$PWD:/project:ro" --workdir /project almalinux:8 \
            extension/bin/chatledger/chatledger import examples/chats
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
