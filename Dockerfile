# The backend, for production. It needs DATABASE_URL, and keeps its files in /data.
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build
# Every peer stays, the optional ones too. They are also development dependencies, so --omit=dev would drop them.
RUN npm pkg delete devDependencies peerDependenciesMeta && npm prune --ignore-scripts --no-audit --no-fund

FROM node:22-bookworm-slim
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000 DATA_DIR=/data
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist/src dist/src
COPY --from=build /app/dist/vendor dist/vendor
RUN install -d -o node -g node /data
# The image's `node` user, by number, so that Kubernetes' runAsNonRoot can check it.
USER 1000:1000
VOLUME /data
EXPOSE 3000
HEALTHCHECK --start-period=60s CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/health`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
# No shell or npm stands in between, so SIGTERM reaches the process and running work can finish.
ENTRYPOINT ["node", "dist/src/main.js"]
CMD ["serve"]
