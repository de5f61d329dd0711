import { PasswordField, TextAreaField } from "@/shared/forms";

interface Props {
  address: string;
  token?: string;
  deploy_key?: string;
}

/** An access token for an HTTP address, a deploy key for an SSH one, and nothing for a folder. */
export function CredentialFields({ address, token, deploy_key }: Props) {
  if (/^\s*https?:\/\//.test(address)) {
    return (
      <PasswordField
        label="Access token"
        name="token"
        hint="For a private repository."
        defaultValue={token}
      />
    );
  }
  if (/^\s*(ssh:\/\/|[^/\s]+:(?!\/\/))/.test(address)) {
    const hint = "The private half of an SSH key, with no passphrase.";
    return (
      <TextAreaField
        label="Deploy key"
        name="deploy_key"
        rows={3}
        spellCheck={false}
        hint={hint}
        defaultValue={deploy_key}
      />
    );
  }
  return null;
}
