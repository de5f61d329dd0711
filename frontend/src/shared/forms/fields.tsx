import { type ComponentProps, type ReactNode, useId } from "react";

import { type OptionList, Options } from "@/shared/ui";

interface LabelProps {
  label: string;
  hint?: ReactNode;
  wide?: boolean;
}

type ControlIds = Pick<ComponentProps<"input">, "id" | "aria-describedby">;

type FrameProps = LabelProps & { control: (ids: ControlIds) => ReactNode };

function FieldFrame({ label, hint, wide, control }: FrameProps) {
  const id = useId();
  return (
    <div className={wide ? "field wide" : "field"}>
      <label htmlFor={id}>{label}</label>
      {control({ id, "aria-describedby": hint ? `${id}hint` : undefined })}
      {hint && (
        <p id={`${id}hint`} className="hint">
          {hint}
        </p>
      )}
    </div>
  );
}

export function Field({ label, hint, wide, ...rest }: LabelProps & ComponentProps<"input">) {
  const control = (ids: ControlIds) => (
    <input autoCapitalize="none" spellCheck={false} {...ids} {...rest} />
  );
  return <FieldFrame label={label} hint={hint} wide={wide} control={control} />;
}

export function TextAreaField({ label, hint, ...rest }: LabelProps & ComponentProps<"textarea">) {
  const control = (ids: ControlIds) => <textarea {...ids} {...rest} />;
  return <FieldFrame label={label} hint={hint} control={control} wide />;
}

type ChoiceProps = LabelProps & ComponentProps<"select"> & { options: OptionList };

export function SelectField({ label, hint, wide, options, ...rest }: ChoiceProps) {
  const control = (ids: ControlIds) => (
    <select {...ids} {...rest}>
      <Options of={options} />
    </select>
  );
  return <FieldFrame label={label} hint={hint} wide={wide} control={control} />;
}

export function Checkbox({ label, hint, ...rest }: LabelProps & ComponentProps<"input">) {
  return (
    <label className="tick wide">
      <input type="checkbox" {...rest} />
      <span>
        {label}
        {hint && <span className="hint">{hint}</span>}
      </span>
    </label>
  );
}

/** By default, browsers are told not to fill in the user's saved password. */
export function PasswordField(props: ComponentProps<typeof Field>) {
  return <Field type="password" autoComplete="new-password" {...props} />;
}
