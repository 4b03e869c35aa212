# The pinned toolchain. `make` creates it outside the checkout, so that clones share it.
# A change here rebuilds everything, so Python's packages are in requirements.txt.
name: weir
channels:
  - conda-forge
dependencies:
  # Build
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake>=4.0
  - ninja
  - ccache
  - mold
  - pkg-config
  # Libraries
  - libduckdb=1.5.1
  - libboost-devel=1.91
  - librdkafka
  - libcurl
  - aws-sdk-cpp
  - libpq
  - libedit
  - libiconv
  - simdjson
  - nlohmann_json
  - libcrc32c
  - zstd
  - lz4-c
  - snappy
  - zlib
  - libabseil
  - rocksdb
  - re2
  - libprotobuf
  - spdlog>=1.15
  - fmt
  - cli11
  - tomlplusplus
  - hdrhistogram-c
  # Lint
  - clang-tools=22
  - clang-22
  - ruff
  - mypy
  # Tests and benchmarks
  - gtest
  - python=3.12
  - pip
  - pytest
  - kafkacat
  - postgresql
  - minio-server
  - nodejs
  - openjdk=17
  - maven
  - go-nocgo
