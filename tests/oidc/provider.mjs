// A certified OpenID provider on loopback. Each line of input gives the registry's callback, and the user to sign in.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import Provider from "oidc-provider";

const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(`ready ${issuer}`);

for await (const line of createInterface({ input: process.stdin })) {
  const { redirect, claims } = JSON.parse(line);
  const provider = new Provider(issuer, {
    clients: [{ client_id: "registry", client_secret: "only-for-tests", redirect_uris: [redirect] }],
    claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
    features: { devInteractions: { enabled: false } },
    findAccount: () => ({ accountId: claims.sub, claims: () => claims }),
    jwks: { keys: [key] },
    pkce: { required: () => true },
  });
  const serve = provider.callback();
  server.removeAllListeners("request");
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return serve(request, response);
    // In place of the provider's own sign-in and consent pages.
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: claims.sub, clientId: "registry" });
    grant.addOIDCScope(params.scope);
    const result = { login: { accountId: claims.sub }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  });
  console.log("ready again");
}
server.close();
