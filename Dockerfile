# docker build --build-arg PG_MAJOR=18 -t asyncpool .
# docker run --shm-size=1g -e POSTGRES_PASSWORD=... asyncpool
ARG PG_MAJOR=18

FROM postgres:${PG_MAJOR} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
    gcc libc6-dev libkrb5-dev make "postgresql-server-dev-$PG_MAJOR"
COPY . /src
RUN make -C /src clean && make -C /src install DESTDIR=/stage

FROM postgres:${PG_MAJOR}
COPY --from=build /stage/usr /usr
# Preloading makes pending and recurring jobs resume by themselves at start-up.
CMD ["postgres", "-c", "shared_preload_libraries=asyncpool"]
