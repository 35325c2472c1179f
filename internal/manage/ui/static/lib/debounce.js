const typingPauseMillis = 200;

/** Runs `action` once typing pauses. @param {() => unknown} action */
export function debounce(action) {
  let timer = 0;
  const cancel = () => clearTimeout(timer);
  const schedule = () => {
    cancel();
    timer = setTimeout(action, typingPauseMillis);
  };
  return { schedule, cancel };
}
