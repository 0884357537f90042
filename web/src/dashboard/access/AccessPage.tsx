import { useQuery } from "@tanstack/preact-query";
import { api, readReply } from "../../api/client.ts";
import { tokensQuery } from "../../api/queries.ts";
import { Button } from "../../components/Button.tsx";
import { Card, PageHeader, Placeholder, Table } from "../../components/layout.tsx";
import { compareNames } from "../../format.ts";
import { announceChange } from "../actions.ts";
import { GiveAccessForm, ROLES } from "./GiveAccessForm.tsx";

async function revokeToken(name: string): Promise<void> {
  const reply = await readReply(api.DELETE("/v1/tokens/{name}", { params: { path: { name } } }));
  await announceChange(reply, `Revoked the access of ${name}.`);
}

export function AccessPage() {
  const { data: tokens, error } = useQuery(tokensQuery);
  return (
    <>
      <PageHeader title="Access">Each person signs in with a token of their own.</PageHeader>
      {tokens ? (
        <div class="columns">
          <Card title="Who has access">
            {tokens.length ? (
              <Table label="Tokens" columns={["Name", "Role", "Rooms", "Action"]}>
                {tokens
                  .toSorted((first, second) => compareNames(first.name, second.name))
                  .map(({ name, role = "reader", rooms }) => (
                    <tr key={name}>
                      <th scope="row">{name}</th>
                      <td>{ROLES[role].title}</td>
                      <td>{rooms?.toSorted(compareNames).join(", ") ?? "All"}</td>
                      <td>
                        <Button
                          class="small danger"
                          aria-label={`Revoke ${name}`}
                          onPress={() => revokeToken(name)}
                        >
                          Revoke
                        </Button>
                      </td>
                    </tr>
                  ))}
              </Table>
            ) : (
              <p class="note">Only the owner's token exists so far.</p>
            )}
          </Card>
          <GiveAccessForm />
        </div>
      ) : (
        <Placeholder error={error} />
      )}
    </>
  );
}
