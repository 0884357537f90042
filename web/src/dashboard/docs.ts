/** /docs: Swagger UI, from the bundle. */
import SwaggerUI from "swagger-ui-dist/swagger-ui-es-bundle.js";
import "swagger-ui-dist/swagger-ui.css";

const serviceUrl = new URL(".", location.href).href;
const spec: object = await (await fetch(`${serviceUrl}openapi.json`)).json();

SwaggerUI({
  dom_id: "#app",
  // The service does not know the sub-path under which a proxy publishes it.
  spec: { ...spec, servers: [{ url: serviceUrl.replace(/\/$/, "") }] },
  validatorUrl: null, // the default sends the document to swagger.io
});
