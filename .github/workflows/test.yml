name: test

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: PostgreSQL ${{ matrix.postgres }} ${{ matrix.check }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        postgres: [15, 16, 17, 18]
        check: [""]
        include:
          - postgres: 18
            check: sanitize
    env:
      PG_CONFIG: /usr/lib/postgresql/${{ matrix.postgres }}/bin/pg_config
      OLD_PG_CONFIG: /usr/lib/postgresql/15/bin/pg_config
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade tests build version 1.0
      - name: Install PostgreSQL
        run: |
          sudo scripts/apt-install postgresql-common
          sudo /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
          sudo scripts/apt-install postgresql-{,server-dev-}{15,${{ matrix.postgres }}}
      - run: make test COPT=-Werror CHECK=${{ matrix.check }}
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs-${{ strategy.job-index }}
          path: test-output

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: make lint
