name: wheels
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        python: ["3.10", "3.11", "3.12"]  # the last is on the stable ABI, and serves every later Python
    runs-on: ${{ matrix.runner }}
    # Debian 12 has the oldest glibc among the systems whose packages the build needs.
    container: python:${{ matrix.python }}-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: make wheel
      - name: Profile a model with it
        run: |
          python -m pip install dist/*.whl
          python examples/make_convnet.py /tmp/model.onnx
          onnxscope profile /tmp/model.onnx
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}-${{ matrix.python }}
          path: dist/*.whl
