# The official image of PostgreSQL, with the extension. Choose a version with --build-arg TAG=17.
ARG TAG=18

FROM postgres:$TAG AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
    g++ make "postgresql-server-dev-$PG_MAJOR=$PG_VERSION"
WORKDIR /idgen
COPY Makefile idgen.control ./
COPY src src
RUN make clean && make -j"$(nproc)" install DESTDIR="$PWD/out"

FROM postgres:$TAG
COPY --from=build /idgen/out /
