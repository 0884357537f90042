declare module "swagger-ui-dist/swagger-ui-es-bundle.js" {
  const SwaggerUI: (options: import("swagger-ui-dist").SwaggerConfigs) => unknown;
  export default SwaggerUI;
}
